/* Makes a function hot, and prints the first bytes of its code as they are then. */
#include <stdio.h>

enum { CALLS = 200000, BYTES_SHOWN = 80 };

static volatile int sum;

/* A call of this function is no call of the entry hook, though its name ends as the hook's does. */
__attribute__((noinline)) void not__fentry__(void) {
    sum++;
}

__attribute__((noinline)) void leaf(int value) {
    sum += value;
}

int main(void) {
    not__fentry__();
    for (int i = 0; i < CALLS; i++) {
        leaf(i & 1);
    }
    for (int i = 0; i < BYTES_SHOWN; i++) {
        printf("%02x ", ((const unsigned char *)leaf)[i]);
    }
    return 0;
}
