#include "cases.h"

KEEP long in_library(long sum) {
    BARRIER();
    return sum + 3;
}

/* The program's runtime learns of a library from dlopen only when a stack walk passes through it.
 * This makes sure of such a walk, without the help of a sample. */
KEEP void call_back(void (*function)(void)) {
    function();
    BARRIER();
}
