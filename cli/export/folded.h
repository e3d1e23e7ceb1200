/* folded.h: writes folded stacks, as flame graphs take them. */
#pragma once

#include "cli/export/profile.h"

/* A sorted line for each stack of function names, root first, with its weight. */
GBytes *folded_write(const Profile *profile);
