#include "agent/binary/source/names.h"

#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>

bool name_is_anonymous_body(const char *symbol)
{
    return g_str_has_prefix(symbol, ".omp") || g_str_has_prefix(symbol, "__omp_outlined");
}

/* gfortran writes __module_MOD_name, and flang _QMmodulePname or _QPname. */
static char *fortran_name(Arena *arena, const char *stem)
{
    const char *mark = strstr(stem, "_MOD_");
    if (g_str_has_prefix(stem, "__") && mark && mark > stem + 2)
        return arena_printf(arena, "%.*s::%s", (int)(mark - stem - 2), stem + 2, mark + 5);
    mark = strrchr(stem, 'P');
    if (!mark || !g_str_has_prefix(stem, "_Q"))
        return NULL;
    if (stem[2] != 'M')
        return arena_text(arena, mark + 1);
    return arena_printf(arena, "%.*s::%s", (int)strcspn(stem + 3, "FPS"), stem + 3, mark + 1);
}

char *name_from_symbol(Arena *arena, const char *symbol)
{
    const size_t length = strcspn(symbol, ".@");
    g_autofree char *stem = length ? g_strndup(symbol, length) : g_strdup(symbol);
    g_autofree char *demangled = cplus_demangle_v3(stem, DMGL_ANSI);
    if (demangled)
        return arena_text(arena, demangled);
    char *fortran = fortran_name(arena, stem);
    return fortran ? fortran : arena_text(arena, stem);
}
