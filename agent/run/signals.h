/* signals.h: waiting for the program, while seeing that each signal reaches it once.
 *
 * A signal for the process group (mpirun's, the terminal's) or for every process of a step
 * (Slurm's) reaches the program by itself; one for the wrapper's process id must be passed on.
 * Nothing in a signal tells which it was. So a witness, an idle process beside the program, is
 * asked whether it got the signal too. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

typedef struct {
    pid_t pid;
    int socket;
} Witness;

/* Call with all signals blocked, and before any thread starts. If no process can be had, every
 * signal is passed on. */
Witness witness_start(void);
void witness_stop(Witness *witness);

/* Returns when `program` has ended, without reaping it. True if it had been told to end. */
bool signals_relay_until_end(const Witness *witness, pid_t program);
