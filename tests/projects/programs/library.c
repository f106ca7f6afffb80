#include "cases.h"

KEEP void NAME(void) {
    BARRIER();
}

KEEP void *run(void *times) {
    for (long i = 0; i < (long)times; i++) {
        NAME();
    }
    return NULL;
}
