/* As an app: loads the library that it is given, calls it on threads of its own, and is killed. */
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>

#include "../programs/cases.h"

int main(int argc, char **argv) {
    void *library = dlopen(argv[1], RTLD_NOW);
    REQUIRE(library);
    for (int round = 0; round < 3; round++) {
        pthread_t threads[2];
        for (int i = 0; i < 2; i++) {
            pthread_create(&threads[i], NULL, (void *(*)(void *))dlsym(library, "run"),
                           (void *)100000);
        }
        for (int i = 0; i < 2; i++) {
            pthread_join(threads[i], NULL);
        }
    }
    dlclose(library);
    return raise(SIGKILL);
}
