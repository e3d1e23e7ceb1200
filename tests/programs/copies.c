/* A loop that compilers turn into memcpy unless told not to, and one that they can vectorize. */
enum {
    LENGTH = 1000,
    ROUNDS = 400000
};

__attribute__((noinline)) void copy(long n, double *restrict to, const double *restrict from)
{
    for (long i = 0; i < n; i++)
        to[i] = from[i];
}

__attribute__((noinline)) void blend(long n, double *restrict to, const double *restrict from)
{
    for (long i = 0; i < n; i++)
        to[i] = 0.5 * to[i] + from[i];
}

int main(int argc, char **argv)
{
    static double a[LENGTH], b[LENGTH], c[LENGTH];
    (void)argv;
    for (int round = 0; round < ROUNDS; round++) {
        copy(LENGTH + 1 - argc, a, b);
        blend(LENGTH + 1 - argc, c, a);
    }
    return 0;
}
