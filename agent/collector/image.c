#include "agent/collector/image.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <gelf.h>
#include <sys/auxv.h>
#include <sys/mman.h>

#include "proto/consistency.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Elf, elf_end)

void image_clear(Image *image)
{
    descriptor_close(&image->file);
    g_clear_pointer(&image->key, g_bytes_unref);
    g_clear_pointer(&image->segments, g_array_unref);
}

static GArray *segments_read(Elf *elf)
{
    GArray *segments = g_array_new(false, false, sizeof(GElf_Phdr));
    size_t count = 0;
    elf_getphdrnum(elf, &count);
    GElf_Phdr segment;
    for (size_t i = 0; i < count && gelf_getphdr(elf, i, &segment); i++)
        if (segment.p_type == PT_LOAD)
            g_array_append_val(segments, segment);
    return segments;
}

/* Overlay and copy-on-write file systems tell `stat` another device than they tell the kernel's
 * record, so the device counts only where the path may have led to another file system. */
static bool is_mapped_file(const MappedFile *mapped, const struct stat *status, GBytes *build_id,
                           bool same_mounts)
{
    if (mapped->build_id_size == 0)
        return status->st_ino == mapped->inode && (same_mounts || status->st_dev == mapped->device);
    return build_id && g_bytes_get_size(build_id) >= mapped->build_id_size &&
           memcmp(g_bytes_get_data(build_id, NULL), mapped->build_id, mapped->build_id_size) == 0;
}

/* Takes `file`. With `mapped` NULL it is beyond doubt. */
static bool image_adopt(Image *image, int file, const MappedFile *mapped, bool same_mounts)
{
    g_auto(Descriptor) candidate = file;
    struct stat status;
    if (candidate < 0 || fstat(candidate, &status) != 0 || !S_ISREG(status.st_mode))
        return false;
    elf_version(EV_CURRENT);
    g_autoptr(Elf) elf = elf_begin(candidate, ELF_C_READ, NULL);
    if (elf_kind(elf) != ELF_K_ELF)
        return false;
    const void *bytes;
    const ssize_t size = dwelf_elf_gnu_build_id(elf, &bytes);
    g_autoptr(GBytes) build_id =
        size > 0 ? g_bytes_new(bytes, MIN(size, MODULE_KEY_MAX_BYTES)) : NULL;
    if (mapped && !is_mapped_file(mapped, &status, build_id, same_mounts))
        return false;
    if (!image->segments) {
        image->segments = segments_read(elf);
        image->key = g_steal_pointer(&build_id);
        image->opened = status;
    } else if (mapped && mapped->build_id_size) {
        image->opened = status; /* the same code, from whichever copy */
    }
    image->file = descriptor_steal(&candidate);
    return true;
}

/* Ours is the same kernel's. */
static int vdso_copy(size_t size)
{
    const void *vdso = (const void *)getauxval(AT_SYSINFO_EHDR);
    g_auto(Descriptor) file = vdso ? memfd_create("vdso", MFD_CLOEXEC) : -1;
    return file >= 0 && write(file, vdso, size) > 0 ? descriptor_steal(&file) : -1;
}

bool image_open(Image *image, pid_t pid, const MappedFile *mapped, size_t mapped_bytes)
{
    if (image->file >= 0)
        return true;
    if (g_str_equal(mapped->path, "[vdso]"))
        return image_adopt(image, vdso_copy(mapped_bytes), NULL, true);
    if (*mapped->path != '/' || g_str_has_prefix(mapped->path, "//") ||
        g_str_has_prefix(mapped->path, "/dev/zero"))
        return false;
    const int flags = O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY;
    g_autofree char *inside = g_strdup_printf("/proc/%d/root%s", pid, mapped->path);
    g_autofree char *program = g_strdup_printf("/proc/%d/exe", pid);
    return image_adopt(image, open(inside, flags), mapped, true) ||
           image_adopt(image, open(mapped->path, flags), mapped, false) ||
           image_adopt(image, open(program, flags), mapped, false);
}

bool image_has_changed(const Image *image)
{
    struct stat now;
    return image->file >= 0 && fstat(image->file, &now) == 0 &&
           (now.st_size != image->opened.st_size ||
            memcmp(&now.st_mtim, &image->opened.st_mtim, sizeof now.st_mtim) != 0);
}

GBytes *image_key(Image *image)
{
    if (image->key || image->file < 0)
        return image->key;
    g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA1);
    uint8_t chunk[64 * 1024];
    ssize_t size;
    for (off_t at = 0; (size = pread(image->file, chunk, sizeof chunk, at)) > 0; at += size)
        g_checksum_update(checksum, chunk, size);
    gsize length = sizeof chunk;
    g_checksum_get_digest(checksum, chunk, &length);
    return image->key = g_bytes_new(chunk, length);
}

/* lld packs segments so that one page holds the end of one and the start of the next, so a
 * mapping's offset does not tell its segment. Each address's own offset does. */
bool image_address(const Image *image, uint64_t offset, uint64_t *address)
{
    for (size_t i = 0; image->segments && i < image->segments->len; i++) {
        const GElf_Phdr *segment = &g_array_index(image->segments, GElf_Phdr, i);
        if (offset - segment->p_offset < segment->p_filesz) {
            *address = offset - segment->p_offset + segment->p_vaddr;
            return true;
        }
    }
    return false;
}
