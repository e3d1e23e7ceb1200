/* source.h: one input file as bytes or as lines of text, read once, whether gzipped or not.
 *
 * A failure ends the input early and is kept, so a reader only needs source_check at the end. */
#pragma once

#include <stdint.h>

#include "common/error.h"

#define MIB (G_GUINT64_CONSTANT(1) << 20)
#define SOURCE_MAX_LINE_BYTES (4 * MIB)
#define SOURCE_MAX_HELD_BYTES (64 * MIB) /* of a file that is read in one piece */
#define SOURCE_MAX_GZIP_RATIO 500        /* once it has expanded past SOURCE_MAX_HELD_BYTES */

typedef struct Source Source;

/* Hears how many of the file's `size` bytes have been read. `size` is 0 for a pipe. */
typedef void SourceProgress(guint64 done, guint64 size, void *data);

typedef struct {
    const char *data; /* followed by a zero byte */
    size_t size;
} Span;

/* Reads from `fd`, which stays the caller's. `progress` may be NULL. */
Source *source_open(int fd, SourceProgress *progress, void *data);
void source_close(Source *source);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Source, source_close)

/* Fails with whatever ended the input early. */
bool source_check(const Source *source, GError **error);

/* The first bytes, 64 KiB or more if the file has them. Valid until the next call. */
Span source_head(Source *source);

/* Goes back to the start for the last time, and from here on refuses a file of more than
 * `limit_bytes`. Until this call, all that was read stays in memory. */
void source_restart(Source *source, guint64 limit_bytes);

/* The next line, or NULL at the end. It is valid UTF-8 without its line end or colour codes, and
 * with plain spaces for no-break spaces and zero bytes. The caller may change it, until the next
 * call. */
char *source_line(Source *source);

/* The number of the last line given, from 1, and the bytes given so far. */
guint64 source_line_number(const Source *source);
guint64 source_offset(const Source *source);

/* The first line that was not UTF-8, or 0. */
guint64 source_first_garbled_line(const Source *source);

/* All that has not been given yet. Valid until the next call. */
Span source_rest(Source *source);

/* Reads to the end, and returns a digest of the whole content that the source owns. */
const char *source_digest(Source *source);
