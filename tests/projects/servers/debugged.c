/* A program to stop in a debugger. With `addresses` it says what dladdr() knows of functions. */
#include <dlfcn.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <threads.h>

#include "work.h"

long scale(int index, long factor) {
    long product = index * factor;
    return product;
}

static void print_place(const void *address) {
    Dl_info place = {0};
    if (dladdr(address, &place)) {
        printf(" %s+%tx (%s)", basename(place.dli_fname),
               (const char *)address - (const char *)place.dli_fbase,
               place.dli_sname ? place.dli_sname : "no name");
    } else {
        printf(" nowhere");
    }
}

static void print_function(const char *name, const void *address) {
    printf("%s:", name);
    print_place(address);
    print_place(dlsym(RTLD_DEFAULT, name));
    putchar('\n');
}

#define PRINT_FUNCTION(name) print_function(#name, (const void *)name)

static void print_functions(void) {
    PRINT_FUNCTION(pthread_create);
    PRINT_FUNCTION(thrd_create);
    PRINT_FUNCTION(clone);
    PRINT_FUNCTION(fork);
    PRINT_FUNCTION(_Fork);
    PRINT_FUNCTION(_exit);
    PRINT_FUNCTION(execve);
    PRINT_FUNCTION(syscall);
    PRINT_FUNCTION(prctl);
    PRINT_FUNCTION(sigaction);
    PRINT_FUNCTION(signal);
    PRINT_FUNCTION(sigprocmask);
    PRINT_FUNCTION(sigaltstack);
    PRINT_FUNCTION(setuid);
    PRINT_FUNCTION(chroot);
    PRINT_FUNCTION(mlockall);
}

int main(int argc, char **argv) {
    CASE("addresses") {
        print_functions();
    }
    for (int index = 1; index <= HOT; index++) {
        scale(index, 1000 + index);
    }
    return 0;
}
