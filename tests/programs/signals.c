/* Prints "ready", and then the number of each signal that arrives, until SIGUSR2 has. */
#include <signal.h>
#include <stdio.h>

int main(void)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    (void)setvbuf(stdout, NULL, _IOLBF, 0);
    puts("ready");
    for (int number = 0; number != SIGUSR2;)
        if ((number = sigwaitinfo(&all, NULL)) > 0)
            printf("%d\n", number);
    return 0;
}
