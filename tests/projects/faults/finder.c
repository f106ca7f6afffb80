/* A library that has an ifunc, and loads another through its own RUNPATH. */
#include <dlfcn.h>

#include "cases.h"

KEEP static int doubled(int value) {
    return 2 * value;
}

KEEP static int (*resolve_twice(void))(int) {
    return doubled;
}

int twice(int value) __attribute__((ifunc("resolve_twice")));

KEEP int finds(void) {
    return dlopen("libfound.so", RTLD_NOW) != NULL;
}
