#include "agent/binary/elf/debug_file.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <unistd.h>
#include <zlib.h>

#define DEBUG_FOLDER "/usr/lib/debug"

typedef struct {
    const uint8_t *build_id;
    ssize_t build_id_size;
    const char *link;
    GElf_Word crc;
} Identity;

static bool matches(Elf *elf, const Identity *wanted)
{
    const void *id;
    const ssize_t id_size = dwelf_elf_gnu_build_id(elf, &id);
    if (wanted->build_id_size > 0 && id_size > 0)
        return id_size == wanted->build_id_size && memcmp(id, wanted->build_id, id_size) == 0;
    size_t size;
    const char *bytes = elf_rawfile(elf, &size);
    return wanted->link && bytes && crc32_z(0, (const Bytef *)bytes, size) == wanted->crc;
}

static DebugFile *open_matching(const char *path, const Identity *wanted)
{
    if (!g_file_test(path, G_FILE_TEST_IS_REGULAR))
        return NULL;
    const int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0)
        return NULL;
    g_autoptr(DebugFile) file = g_new0(DebugFile, 1);
    *file = (DebugFile){descriptor, elf_begin(descriptor, ELF_C_READ_MMAP, NULL)};
    GElf_Shdr header;
    if (!file->elf || !matches(file->elf, wanted) ||
        !(elf_section_named(file->elf, ".symtab", &header) ||
          elf_section_named(file->elf, ".debug_info", &header)))
        return NULL;
    return g_steal_pointer(&file);
}

/* The places that GDB looks in. */
static GPtrArray *candidate_paths(const char *binary, const Identity *wanted)
{
    GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);
    if (wanted->build_id_size > 1) {
        GString *path = g_string_new(DEBUG_FOLDER "/.build-id/");
        for (ssize_t i = 0; i < wanted->build_id_size; i++)
            g_string_append_printf(path, i == 0 ? "%02x/" : "%02x", wanted->build_id[i]);
        g_ptr_array_add(paths, g_string_free(g_string_append(path, ".debug"), false));
    }
    if (wanted->link) {
        g_autofree char *absolute = g_canonicalize_filename(binary, NULL);
        g_autofree char *folder = g_path_get_dirname(absolute);
        g_ptr_array_add(paths, g_build_filename(folder, wanted->link, NULL));
        g_ptr_array_add(paths, g_build_filename(folder, ".debug", wanted->link, NULL));
        g_ptr_array_add(paths, g_build_filename(DEBUG_FOLDER, folder, wanted->link, NULL));
    }
    return paths;
}

DebugFile *debug_file_find(const Image *image, const char *root)
{
    Identity wanted = {0};
    wanted.build_id_size =
        dwelf_elf_gnu_build_id(image_elf(image), (const void **)&wanted.build_id);
    wanted.link = dwelf_elf_gnu_debuglink(image_elf(image), &wanted.crc);
    g_autoptr(GPtrArray) paths = candidate_paths(image_path(image), &wanted);
    DebugFile *file = NULL;
    for (size_t i = 0; i < paths->len && !file && root; i++) {
        g_autofree char *path = g_build_filename(root, paths->pdata[i], NULL);
        file = open_matching(path, &wanted);
    }
    for (size_t i = 0; i < paths->len && !file; i++)
        file = open_matching(paths->pdata[i], &wanted);
    return file;
}

void debug_file_close(DebugFile *file)
{
    if (!file)
        return;
    elf_end(file->elf);
    close(file->descriptor);
    g_free(file);
}
