/* analyzer.h: one binary, analysed a function at a time. */
#pragma once

#include "agent/binary/elf/extent.h"
#include "proto/analysis.pb-c.h"

typedef struct Analyzer Analyzer;

/* Borrows `image`. `debug_root` is a further root to seek debug files under, or NULL. */
Analyzer *analyzer_new(const Image *image, const char *debug_root, GError **error);
void analyzer_free(Analyzer *analyzer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Analyzer, analyzer_free)

const Extents *analyzer_extents(const Analyzer *analyzer);

/* The module, and each function that holds one of `addresses`, once. */
Pb__AnalysisReply *analyzer_answer(Analyzer *analyzer, Arena *arena, const uint64_t *addresses,
                                   size_t count);
