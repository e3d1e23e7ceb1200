/* Uses a known amount of everything that the summary reports: 100 MiB of memory, 30 MiB written and
 * 20 read, and 0.4 s each of its own code, the maths library, memset and sleep. */
#include "spin.h"

#include <fcntl.h>
#include <math.h>
#include <string.h>
#include <unistd.h>

enum {
    MIB = 1024 * 1024
};

static char memory[100 * MIB];
static volatile double sink = 1e6;
static volatile size_t span = 200000;

DEFINE_SPIN(spin)

int main(void)
{
    for (size_t i = 0; i < sizeof memory; i += 4096)
        memory[i] = 1;
    if (write(open("/dev/null", O_WRONLY), memory, 30 * MIB) < 0 ||
        read(open("/dev/zero", O_RDONLY), memory, 20 * MIB) < 0)
        return 1;
    sink = spin(0.4);
    for (const double end = thread_seconds() + 0.4; thread_seconds() < end;)
        for (int i = 0; i < 2000; i++)
            sink = jn(40, 30 + sink * 1e-9);
    for (const double end = thread_seconds() + 0.4; thread_seconds() < end;)
        for (int i = 0; i < 200; i++)
            memset(memory, i, span);
    usleep(400000);
    return 0;
}
