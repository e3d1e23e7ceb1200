/* listener.h: the daemon's socket: CURVE, who is admitted, and frames in and out. One thread's. */
#pragma once

#include <zmq.h>

#include "daemon/server/keys.h"

typedef struct Listener Listener;

/* Binds `endpoint`, tcp://HOST:PORT, where HOST may be * and PORT * or 0. With no particular port
 * it prefers the last one. Fills in the keys' address and port. */
Listener *listener_open(const char *endpoint, Keys *keys, GError **error);
void listener_close(Listener *listener);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Listener, listener_close)

/* What to poll; listener_receive then does what either is ready for. */
enum {
    LISTENER_POLL_ITEMS = 2
};
void listener_poll_items(const Listener *listener, zmq_pollitem_t items[LISTENER_POLL_ITEMS]);

/* Takes the next request and its sender, if one is waiting. The caller frees both. */
bool listener_receive(Listener *listener, GBytes **peer, GBytes **request);

/* Never waits: a peer that has gone, or does not read, loses the reply and asks again. */
void listener_send(Listener *listener, GBytes *peer, GBytes *reply);

/* How many clients were turned away for their key since this was last called. */
unsigned listener_take_refusals(Listener *listener);
