/* A thread for each argument, which burns that many seconds in the function that -DSPIN names. */
#include "spin.h"

#include <pthread.h>
#include <stdlib.h>

#ifndef SPIN
#define SPIN spin
#endif
DEFINE_SPIN(SPIN)

static volatile double sink;

static void *work(void *seconds)
{
    sink = SPIN(strtod(seconds, NULL));
    return NULL;
}

int main(int argc, char **argv)
{
    pthread_t threads[64];
    const int count = argc < 64 ? argc : 64;
    for (int i = 2; i < count; i++)
        pthread_create(&threads[i], NULL, work, argv[i]);
    work(argv[1]);
    for (int i = 2; i < count; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
