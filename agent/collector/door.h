/* door.h: the collector's socket, through which ranks come and go. */
#pragma once

#include "agent/collector/collector.h"

/* Serves ranks on `listener` until the last has left, then finishes the collector and lets that
 * rank's wrapper go. `signals` is a signalfd. Takes the listener and the collector.
 * With no collector, it tells the waiting ranks `refusal` instead. */
void door_serve(int listener, int signals, Collector *collector, const GError *refusal);
