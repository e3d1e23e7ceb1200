/* Loads each LIBRARY in turn, runs its FUNCTION for SECONDS, prints its address and closes it.
 * Usage: plugins (LIBRARY FUNCTION SECONDS)... */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
    for (int i = 1; i + 2 < argc; i += 3) {
        void *library = dlopen(argv[i], RTLD_NOW);
        double (*function)(double) = library ? dlsym(library, argv[i + 1]) : NULL;
        if (!function)
            return 1;
        function(strtod(argv[i + 2], NULL));
        printf("%p\n", (void *)function);
        dlclose(library);
    }
    return 0;
}
