/* debug_file.h: the separate file that holds a binary's symbols and DWARF. */
#pragma once

#include "agent/binary/elf/image.h"

typedef struct {
    int descriptor;
    Elf *elf;
} DebugFile;

/* Seeks it by build id and by .gnu_debuglink, on this machine only: under `root` if that is not
 * NULL, then under /. NULL unless a file there has the binary's build id or the link's CRC. */
DebugFile *debug_file_find(const Image *image, const char *root);
void debug_file_close(DebugFile *file);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DebugFile, debug_file_close)
