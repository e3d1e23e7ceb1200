#include "proto/link/connection_file.h"

#include <zmq.h>

static const char group[] = "connection";

static const struct {
    const char *name;
    size_t offset;
    size_t size;
} fields[] = {
#define FIELD(name)                                                                                \
    {                                                                                              \
#name, offsetof(ConnectionFile, name), sizeof((ConnectionFile *)NULL)->name                \
    }
    FIELD(address),
    FIELD(server_key),
    FIELD(client_public_key),
    FIELD(client_secret_key),
#undef FIELD
};

static bool key_is_valid(const char *text)
{
    uint8_t key[32];
    return strlen(text) == CURVE_KEY_TEXT_BYTES - 1 && zmq_z85_decode(key, text);
}

bool connection_file_read(const char *path, ConnectionFile *connection, GError **error)
{
    g_autoptr(GKeyFile) file = g_key_file_new();
    g_autoptr(GError) cause = NULL;
    if (!g_key_file_load_from_file(file, path, G_KEY_FILE_NONE, &cause) &&
        cause->domain == G_FILE_ERROR)
        return error_set(error, ERROR_NOT_FOUND,
                         "cannot read the connection file %s (%s); start perfctld, which writes it",
                         path, cause->message);
    for (size_t i = 0; i < G_N_ELEMENTS(fields); i++) {
        g_autofree char *value = g_key_file_get_value(file, group, fields[i].name, NULL);
        const bool is_key = fields[i].size == CURVE_KEY_TEXT_BYTES;
        if (!value || strlen(g_strstrip(value)) >= fields[i].size ||
            (is_key && !key_is_valid(value)))
            return error_set(
                error, ERROR_INVALID,
                "%s has no valid %s; restart perfctld to write the connection file anew", path,
                fields[i].name);
        g_strlcpy((char *)connection + fields[i].offset, value, fields[i].size);
    }
    return true;
}

bool connection_file_write(const char *path, const ConnectionFile *connection, int mode,
                           GError **error)
{
    g_autoptr(GKeyFile) file = g_key_file_new();
    for (size_t i = 0; i < G_N_ELEMENTS(fields); i++)
        g_key_file_set_value(file, group, fields[i].name,
                             (const char *)connection + fields[i].offset);
    g_autofree char *text = g_key_file_to_data(file, NULL, NULL);
    g_autofree char *folder = g_path_get_dirname(path);
    if (g_mkdir_with_parents(folder, 0700) != 0)
        return error_set_errno(error, "cannot create %s", folder);
    return g_file_set_contents_full(path, text, -1, G_FILE_SET_CONTENTS_CONSISTENT, mode, error);
}

char *connection_file_user_path(void)
{
    return g_build_filename(g_get_user_config_dir(), "perfctl", "connection", NULL);
}
