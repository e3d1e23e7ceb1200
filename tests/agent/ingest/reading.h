/* reading.h: what the readers' tests share. Their inputs are the fuzzers' seeds, or literal text.
 */
#pragma once

#include <math.h>

#include "tests/fuzz/target.h"
#include "tests/unit.h"

#define assert_near(value, expected) assert_true(fabs((value) - (expected)) <= 1e-12 * (expected))

static inline Import *read_bytes(const void *data, size_t size)
{
    g_autoptr(GError) error = NULL;
    Import *import = target_read(data, size, NULL, &error);
    assert_string_equal(error ? error->message : "", "");
    assert_non_null(import);
    return import;
}

static inline Import *read_text(const char *text)
{
    return read_bytes(text, strlen(text));
}

static inline GString *load_seed(const char *name)
{
    g_autofree char *path = g_build_filename("../../fuzz/seeds", name, NULL);
    g_autofree char *contents = NULL;
    gsize size;
    assert_true(g_file_get_contents(path, &contents, &size, NULL));
    return g_string_new_len(contents, size);
}

static inline Import *read_seed(const char *name)
{
    g_autoptr(GString) seed = load_seed(name);
    return read_bytes(seed->str, seed->len);
}

static inline const void *body_of(const Import *import, size_t run, Pb__Kind kind)
{
    assert_true(run < import->n_runs);
    for (size_t i = 0; i < import->runs[run]->n_bodies; i++)
        if (import->runs[run]->bodies[i].kind == kind)
            return import->runs[run]->bodies[i].message;
    fail_msg("run %zu has no body of kind %d", run, kind);
    abort();
}

/* NAN if there is no such figure. */
static inline double figure_of(Pb__Figure *const *figures, size_t count, const char *key)
{
    for (size_t i = 0; i < count; i++)
        if (g_str_equal(figures[i]->key, key))
            return figures[i]->value;
    return NAN;
}
#define FIGURE(owner, key) figure_of((owner)->figures, (owner)->n_figures, key)

static inline void assert_bytes_refused(const void *data, size_t size, const char *cause)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(Import) import = target_read(data, size, NULL, &error);
    const char *message = import ? "it was accepted" : error->message;
    assert_string_equal(strstr(message, cause) ? cause : message, cause);
}

static inline void assert_refused(const char *text, const char *cause)
{
    assert_bytes_refused(text, strlen(text), cause);
}
