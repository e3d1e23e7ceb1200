/* text.h: other people's text, made safe to show. */
#pragma once

#include <glib.h>

/* A copy of `text` that is valid UTF-8, with control and direction-changing characters spelled
 * as escapes, so that it cannot drive a terminal. The caller frees it. */
char *text_printable(const char *text);

/* The terminal cells that valid UTF-8 `text` takes. */
size_t text_width(const char *text);

/* A copy of valid UTF-8 `text`, its middle replaced by an ellipsis if it is wider than `width`. */
char *text_shorten(const char *text, size_t width);

/* The part of `path` after its last slash. */
const char *text_base_name(const char *path);

/* "s" unless `count` is 1. */
const char *text_plural(guint64 count);
