/* run.h: `agent run`, the wrapper around one rank. */
#pragma once

/* Takes the words from "run" on. Ends as the program ended: returns its exit status, or dies of
 * the same signal. */
int run_command(char **words);
