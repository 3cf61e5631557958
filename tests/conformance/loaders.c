/* Loads each ICD loader that it is given, twice over, and prints how many platforms it lists. */
#include <dlfcn.h>
#include <stdio.h>

#define MAX_LOADERS 8

int main(int argc, char **argv) {
    for (int round = 0; round < 2 && argc <= MAX_LOADERS + 1; round++) {
        void *loaders[MAX_LOADERS + 1];
        for (int i = 1; i < argc; i++) {
            int (*list)(unsigned, void *, unsigned *);
            unsigned count = 0;
            if (!(loaders[i] = dlopen(argv[i], RTLD_NOW)))
                return puts(dlerror());
            *(void **)&list = dlsym(loaders[i], "clGetPlatformIDs");
            list(0, NULL, &count);
            printf("%u\n", count);
        }
        for (int i = 1; i < argc; i++)
            dlclose(loaders[i]);
    }
    return 0;
}
