/* cpus.h: this process's CPUs, as lists of the kernel's numbers (uint32_t). */
#pragma once

#include <glib.h>

/* Where it may run now. */
GArray *cpus_bound(void);

/* Lifts its binding, and returns what that leaves: the online CPUs of its cpuset, to any of which
 * a program may bind itself. */
GArray *cpus_unbind(void);
