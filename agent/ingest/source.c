#include "agent/ingest/source.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

enum {
    CHUNK_BYTES = 64 * 1024
};

struct Source {
    gzFile file;
    guint64 file_bytes, read_bytes, limit_bytes;
    GString *buffer;
    size_t at; /* of the first byte of `buffer` not given yet */
    guint64 dropped_bytes;
    bool ended, restarted;
    GString *line;
    guint64 line_number, first_garbled_line;
    GChecksum *checksum;
    SourceProgress *progress;
    void *progress_data;
    GError *failure;
};

G_GNUC_PRINTF(2, 3) static bool fail(Source *source, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    if (!source->failure)
        source->failure = g_error_new_valist(PERFCTL_ERROR, ERROR_INVALID, format, arguments);
    va_end(arguments);
    source->ended = true;
    return false;
}

static bool check_size(Source *source, guint64 bytes)
{
    if (bytes > source->limit_bytes)
        return fail(source, "it is larger than %" G_GUINT64_FORMAT " MiB, the limit for its kind",
                    source->limit_bytes / MIB);
    return true;
}

static bool check_read(Source *source, int cause)
{
    int status;
    gzerror(source->file, &status);
    if (status == Z_ERRNO)
        return fail(source, "cannot read it: %s", g_strerror(cause));
    if (status != Z_OK)
        return fail(source, "its gzip data is %s", status == Z_BUF_ERROR ? "cut short" : "damaged");
    const z_off_t offset = gzoffset(source->file);
    if (offset > 0 && source->read_bytes > SOURCE_MAX_HELD_BYTES &&
        source->read_bytes / SOURCE_MAX_GZIP_RATIO > (guint64)offset)
        return fail(source, "it expands more than %d times, the limit for gzip; unpack it first",
                    SOURCE_MAX_GZIP_RATIO);
    if (source->progress)
        source->progress(offset > 0 ? (guint64)offset : source->read_bytes, source->file_bytes,
                         source->progress_data);
    return check_size(source, source->read_bytes);
}

/* Appends a chunk to the buffer. Returns false when there is no more. */
static bool fill(Source *source)
{
    if (source->ended)
        return false;
    GString *buffer = source->buffer;
    if (source->restarted) {
        g_string_erase(buffer, 0, source->at);
        source->dropped_bytes += source->at;
        source->at = 0;
    }
    const size_t held = buffer->len;
    g_string_set_size(buffer, held + CHUNK_BYTES);
    const int count = gzread(source->file, buffer->str + held, CHUNK_BYTES);
    const int cause = errno;
    g_string_set_size(buffer, held + MAX(count, 0));
    g_checksum_update(source->checksum, (const guchar *)buffer->str + held, buffer->len - held);
    source->read_bytes += buffer->len - held;
    source->ended = count < CHUNK_BYTES;
    return check_read(source, cause) && count > 0;
}

static void convert_utf16(Source *source)
{
    const Span all = source_rest(source);
    gsize size = 0;
    g_autofree char *text = g_convert(all.data, all.size, "UTF-8", "UTF-16", NULL, &size, NULL);
    if (!text)
        fail(source, "it starts as UTF-16 text but does not go on so; save it as UTF-8");
    g_string_append_len(g_string_truncate(source->buffer, 0), text ? text : "", text ? size : 0);
    source->at = 0;
}

static void take_byte_order_mark(Source *source)
{
    const char *head = source->buffer->str;
    if (g_str_has_prefix(head, "\xef\xbb\xbf"))
        g_string_erase(source->buffer, 0, 3);
    else if (g_str_has_prefix(head, "\xff\xfe") || g_str_has_prefix(head, "\xfe\xff"))
        convert_utf16(source);
}

Source *source_open(int fd, SourceProgress *progress, void *data)
{
    Source *source = g_new(Source, 1);
    *source = (Source){.file = gzdopen(dup(fd), "rb"),
                       .limit_bytes = SOURCE_MAX_HELD_BYTES,
                       .buffer = g_string_new(NULL),
                       .line = g_string_new(NULL),
                       .checksum = g_checksum_new(G_CHECKSUM_SHA256),
                       .progress = progress,
                       .progress_data = data};
    if (!source->file)
        fail(source, "cannot read it: %s", g_strerror(errno));
    struct stat status;
    if (fstat(fd, &status) == 0 && S_ISREG(status.st_mode))
        source->file_bytes = status.st_size;
    fill(source);
    take_byte_order_mark(source);
    return source;
}

void source_close(Source *source)
{
    if (!source)
        return;
    if (source->file)
        gzclose(source->file);
    g_string_free(source->buffer, true);
    g_string_free(source->line, true);
    g_checksum_free(source->checksum);
    g_clear_error(&source->failure);
    g_free(source);
}

bool source_check(const Source *source, GError **error)
{
    if (source->failure)
        g_propagate_error(error, g_error_copy(source->failure));
    return !source->failure;
}

Span source_head(Source *source)
{
    return (Span){source->buffer->str, MIN(source->buffer->len, CHUNK_BYTES)};
}

void source_restart(Source *source, guint64 limit_bytes)
{
    source->at = source->line_number = source->first_garbled_line = 0;
    source->restarted = true;
    source->limit_bytes = limit_bytes;
    check_size(source, MAX(source->file_bytes, source->read_bytes));
}

/* The length of the next line, which is then whole in the buffer with the byte after its end. */
static size_t buffer_line(Source *source)
{
    size_t length = 0;
    do {
        const char *start = source->buffer->str + source->at;
        const size_t held = source->buffer->len - source->at;
        while (length < held && start[length] != '\n' && start[length] != '\r')
            length++;
        if (length + 1 < held)
            break;
    } while (length <= SOURCE_MAX_LINE_BYTES && fill(source));
    return length;
}

static size_t colour_code_length(const char *text, size_t size)
{
    if (size < 3 || text[0] != '\x1b' || text[1] != '[')
        return 0;
    const size_t end = 2 + strspn(text + 2, "0123456789;");
    return end < size && g_ascii_isalpha(text[end]) ? end + 1 : 0;
}

static void make_plain(GString *line)
{
    char *text = line->str;
    size_t kept = 0;
    for (size_t i = 0; i < line->len; i++) {
        const size_t code = colour_code_length(text + i, line->len - i);
        if (code) {
            i += code - 1;
        } else if (text[i] == '\xc2' && text[i + 1] == '\xa0') {
            text[kept++] = ' ';
            i++;
        } else {
            text[kept++] = text[i] ? text[i] : ' ';
        }
    }
    g_string_truncate(line, kept);
}

static void clean_line(Source *source)
{
    GString *line = source->line;
    const char *at = line->str;
    while (*at && *at != '\x1b' && !(*at & 0x80))
        at++;
    if (at == line->str + line->len)
        return;
    make_plain(line);
    if (g_utf8_validate(line->str, line->len, NULL))
        return;
    g_autofree char *valid = g_utf8_make_valid(line->str, line->len);
    g_string_assign(line, valid);
    if (!source->first_garbled_line)
        source->first_garbled_line = source->line_number;
}

char *source_line(Source *source)
{
    const size_t length = buffer_line(source);
    if (length > SOURCE_MAX_LINE_BYTES)
        fail(source, "line %" G_GUINT64_FORMAT ": it is longer than 4 MiB, the limit for a line",
             source->line_number + 1);
    if (source->failure || source->at == source->buffer->len)
        return NULL;
    const char *start = source->buffer->str + source->at;
    const size_t ending = start[length] == '\r' && start[length + 1] == '\n' ? 2 : 1;
    source->at = MIN(source->at + length + ending, source->buffer->len);
    source->line_number++;
    g_string_append_len(g_string_truncate(source->line, 0), start, length);
    clean_line(source);
    return source->line->str;
}

guint64 source_line_number(const Source *source)
{
    return source->line_number;
}

guint64 source_offset(const Source *source)
{
    return source->dropped_bytes + source->at;
}

guint64 source_first_garbled_line(const Source *source)
{
    return source->first_garbled_line;
}

Span source_rest(Source *source)
{
    while (fill(source))
        ;
    const size_t start = source->failure ? source->buffer->len : source->at;
    source->at = source->buffer->len;
    return (Span){source->buffer->str + start, source->buffer->len - start};
}

const char *source_digest(Source *source)
{
    do
        source->at = source->buffer->len;
    while (fill(source));
    return g_checksum_get_string(source->checksum);
}
