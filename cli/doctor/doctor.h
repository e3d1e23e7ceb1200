/* doctor.h: `perfctl doctor`. */
#pragma once

int doctor_command(char **words);
