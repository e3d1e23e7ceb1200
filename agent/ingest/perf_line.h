/* perf_line.h: the two kinds of line that `perf script` prints. Both parsers cut up the line that
 * they accept, and point into it; they leave alone a line that they refuse. */
#pragma once

#include <stdbool.h>

#include "proto/import.pb-c.h"

/* "COMMAND [PID/]TID [CPU] TIME: PERIOD EVENT: REST", where all after the thread is optional, but
 * for either the time or the event. */
typedef struct {
    bool has_tid, has_time, has_period;
    uint32_t tid;
    uint64_t period;
    const char *event; /* or NULL */
    char *rest;        /* the sample's own frame, a tracepoint's text, or nothing */
} PerfSample;

bool perf_line_parse_sample(char *line, PerfSample *sample);

/* "ADDRESS SYMBOL+0xOFFSET (MODULE)", where all after the address is optional. */
bool perf_line_parse_frame(char *line, Pb__Frame *frame);
