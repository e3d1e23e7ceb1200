/* export.h: `perfctl export`. */
#pragma once

/* Takes the words from "export" on, and returns the exit status. */
int export_command(char **words);
