/* image.h: the file behind a mapping: held open, and proven to be the one that was mapped.
 *
 * By the time we look, its path may lead to another file: it was rebuilt or removed, or the
 * process sees other mounts than we do. */
#pragma once

#include <sys/stat.h>

#include "agent/sampling/decode.h"
#include "common/descriptor.h"

typedef struct {
    Descriptor file; /* -1 while closed */
    struct stat opened;
    GBytes *key;      /* the build id; without one, NULL until image_key */
    GArray *segments; /* NULL until it has been opened */
} Image;

#define IMAGE_INIT ((Image){.file = -1})
void image_clear(Image *image);

/* Opens the file that `pid` mapped, or a copy of the vdso. False if it cannot be found. */
bool image_open(Image *image, pid_t pid, const MappedFile *mapped, size_t mapped_bytes);

/* Whether the open file has been written to since it was opened. */
bool image_has_changed(const Image *image);

/* The build id, else a hash of the file; NULL if it is not open and has no key yet. */
GBytes *image_key(Image *image);

/* The address that objdump gives to that offset in the file. False if no segment holds it. */
bool image_address(const Image *image, uint64_t offset, uint64_t *address);
