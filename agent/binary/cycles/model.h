/* model.h: the cycles that one path takes, as it is and as it might be. */
#pragma once

#include "agent/binary/cycles/costs.h"
#include "agent/binary/dataflow/body.h"
#include "proto/analysis.pb-c.h"

/* NULL if the cost of a step is unknown; `*obstacle` is then its instruction. */
Pb__Cycles *model_cycles(Arena *arena, const Costs *costs, const Body *body,
                         const Instruction **obstacle);
