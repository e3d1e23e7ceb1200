/* upkeep.h: the engine's side of `perfctl store`, the same in the daemon and in perfctl. */
#pragma once

#include "daemon/query/view.h"

/* A command is one entry of the table in upkeep.c. Its query comes without a transaction. */
typedef struct {
    const char *name;
    const char *argument; /* the placeholder of its one argument, or NULL */
    const char *summary;
    bool selects; /* whether it takes --older-than, --user and --dry-run */
    Table *(*perform)(Store *store, Query *query, GError **error);
} Upkeep;

/* Ends with a NULL name. */
extern const Upkeep upkeep_commands[];

/* The command that `request` names. Fails with ERROR_USAGE unless its arguments suit it. */
const Upkeep *upkeep_find(const Pb__Query *request, GError **error);

/* Answers the request's `upkeep`, as answer_site_request answers its query. */
Pb__Reply *upkeep_answer(Store *store, Arena *arena, const Pb__Request *request, gint64 now_unix_s,
                         const char *const *administrators);
