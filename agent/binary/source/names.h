/* names.h: symbols as the source spells them. */
#pragma once

#include "common/arena.h"

#include <stdbool.h>

/* Demangles C++ and Fortran module procedures, without parameters, and drops the suffix of a
 * clone or an outlined body, such as ".isra.0" or "._omp_fn.3". */
char *name_from_symbol(Arena *arena, const char *symbol);

/* Whether it names an outlined OpenMP body that does not tell its source function. */
bool name_is_anonymous_body(const char *symbol);
