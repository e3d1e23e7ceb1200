/* connection_file.h: the file that gives its holder a daemon's address and keys. */
#pragma once

#include "common/error.h"

enum {
    CURVE_KEY_TEXT_BYTES = 41
}; /* Z85, with its terminator */

typedef struct {
    char address[320];
    char server_key[CURVE_KEY_TEXT_BYTES];
    char client_public_key[CURVE_KEY_TEXT_BYTES];
    char client_secret_key[CURVE_KEY_TEXT_BYTES];
} ConnectionFile;

bool connection_file_read(const char *path, ConnectionFile *connection, GError **error);

/* Replaces the file at once, creating its folder if need be. */
bool connection_file_write(const char *path, const ConnectionFile *connection, int mode,
                           GError **error);

/* Where a personal daemon writes it, and clients look first. The caller frees it. */
char *connection_file_user_path(void);
