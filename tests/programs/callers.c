/* One function, which spends 0.6 s on behalf of one caller and 0.2 s for another. */
#include "spin.h"

static volatile double sink;

DEFINE_SPIN(spin)

__attribute__((noinline)) static void heavy(void)
{
    sink = spin(0.6);
}

__attribute__((noinline)) static void light(void)
{
    sink = spin(0.2);
}

int main(void)
{
    heavy();
    light();
    return 0;
}
