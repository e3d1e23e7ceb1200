/* source.h: a file's source loops as one build shows them, for this folder alone. */
#pragma once

#include <stdbool.h>

#include "common/arena.h"

typedef struct {
    const char *function; /* as name_of_function gives it; NULL if unknown */
    int first, last;
    int height;
    size_t group;
} SourceLoop;

typedef struct {
    const char *path;
    const char *name;   /* as name_of_file gives it */
    SourceLoop **loops; /* in order of their first lines */
    size_t n_loops;
    GHashTable *functions; /* the set of their names */
} SourceFile;

/* The lines that `b` shares with `a` once it is moved by `shift`; 0 or less if none. */
static inline int source_overlap(const SourceLoop *a, const SourceLoop *b, int shift)
{
    return MIN(a->last, b->last + shift) - MAX(a->first, b->first + shift) + 1;
}

/* Those lines as a share of all the lines of the two. */
static inline double source_likeness(const SourceLoop *a, const SourceLoop *b, int shift)
{
    return (double)source_overlap(a, b, shift) /
           (MAX(a->last, b->last + shift) - MIN(a->first, b->first + shift) + 1);
}

/* How far the functions' names speak for a pair: 0 against, up to 1.3 for equal names. */
double source_affinity(const SourceFile *known, const SourceLoop *a, const SourceFile *file,
                       const SourceLoop *b);

/* Moves the loops of `file` to the line numbers of `known`, undoing edits above them. */
void source_align(const SourceFile *known, SourceFile *file);
