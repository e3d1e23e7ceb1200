/* number.h: numbers as programs, people and spreadsheets write them. */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef enum {
    NUMBER_INVALID,
    NUMBER_UNKNOWN, /* empty, NA, or not finite */
    NUMBER_PLAIN,   /* without a mark */
    NUMBER_POINT,   /* 12.5 or 1,234,567: decimals follow a point */
    NUMBER_COMMA,   /* 12,5 or 1.234,5: decimals follow a comma */
    /* Read as decimals, though the mark could be grouping thousands. */
    NUMBER_POINT_UNSURE, /* 1.234 */
    NUMBER_COMMA_UNSURE, /* 1,234 */
    NUMBER_FORM_COUNT,
} NumberForm;

/* Reads all of `text`, which may end in `unit` unless that is NULL. `value` is NAN unless the
 * text is a number. */
NumberForm number_parse(const char *text, const char *unit, double *value);

/* Whether `text` is a number, or says that one is unknown, and is not empty. */
bool number_is_written(const char *text);

/* Reads the decimal digits at `*text` and steps past them. Fails if there are none, or if they
 * pass `most`. */
bool number_take_digits(const char **text, guint64 most, guint64 *value);
