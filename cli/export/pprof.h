/* pprof.h: writes pprof's format. */
#pragma once

#include "cli/export/profile.h"

/* A gzipped profile whose functions are named already, so that pprof needs no binaries. */
GBytes *pprof_write(const Profile *profile);
