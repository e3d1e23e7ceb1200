/* identity.h: the names of this node and of its users. The caller frees each. */
#pragma once

#include <sys/types.h>

/* PERFCTL_NODE, else SLURMD_NODENAME, else the host name. */
char *identity_node(void);

/* The login name of `uid`, or its number where the system knows no name. */
char *identity_user(uid_t uid);
