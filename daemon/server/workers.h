/* workers.h: the threads behind the socket: one that commits records in groups, and several that
 * answer queries, so that neither kind of work waits for the other. */
#pragma once

#include "daemon/server/gate.h"
#include "daemon/server/listener.h"
#include "daemon/server/settings.h"
#include "storage/store.h"

typedef struct Workers Workers;

/* Told, from any thread, of what an operator should see. */
typedef void (*WorkersLog)(const char *message);

/* The writer also absorbs the store's spool, where jobs that began without the daemon go on
 * writing. The arguments must outlive the workers. */
Workers *workers_start(Store *store, const Settings *settings, const Gate *gate, WorkersLog log);

/* Finishes what has been accepted. Its replies can still be taken. */
void workers_stop(Workers *workers);
void workers_free(Workers *workers);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Workers, workers_free)

/* Takes a request. When too much is waiting already, the reply says so at once. */
void workers_submit(Workers *workers, const Arrival *arrival);

/* Readable while replies wait. */
int workers_descriptor(const Workers *workers);

/* Takes a finished reply and its addressee, if there is one. The caller frees both. */
bool workers_take_reply(Workers *workers, GBytes **peer, GBytes **reply);
