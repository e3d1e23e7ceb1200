/* helper.h: a process that analyses one binary, so that its crash or hang is not ours. */
#pragma once

#include "common/descriptor.h"
#include "proto/analysis.pb-c.h"
#include "proto/message.h"

typedef struct {
    GPid pid; /* 0 while none runs */
    Descriptor socket;
} Helper;

/* Starts one for the open `binary`, which the job knows as `path`. It dies with this thread. */
bool helper_start(Helper *helper, int binary, const char *path, GError **error);

/* Any thread may ask. Fails with ERROR_UNREACHABLE if the helper takes too long. */
Pb__AnalysisReply *helper_ask(const Helper *helper, Arena *arena,
                              const Pb__AnalysisRequest *request, GError **error);

/* Makes a question under way fail at once. */
void helper_interrupt(const Helper *helper);

/* Call when no question is under way. */
void helper_stop(Helper *helper);
