/* Runs each named kernel of the corpus, which is linked in, for 30 ms. Link with -rdynamic. */
#include "spin.h"

#include <dlfcn.h>
#include <string.h>

enum {
    LENGTH = 400,
    ROWS = 8,
    SPACE = LENGTH * LENGTH + LENGTH
};

double opaque(double x);
double opaque(double x)
{
    return x + 1;
}

int main(int argc, char **argv)
{
    static double a[SPACE], b[SPACE], c[SPACE];
    static int indexes[SPACE];
    for (int k = 1; k < argc; k++) {
        void (*kernel)(long, void *, const void *, const void *, const int *, double, long) =
            dlsym(RTLD_DEFAULT, argv[k]);
        memset(a, 0, sizeof a);
        for (const double end = thread_seconds() + 0.03; thread_seconds() < end;)
            for (int i = 0; i < 200; i++)
                kernel(LENGTH, a, b, c, indexes, 1, ROWS);
    }
    return 0;
}
