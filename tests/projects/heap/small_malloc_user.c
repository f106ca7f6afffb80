/* Leaks 7 bytes. One of its frees can be inlined, and the others cannot. */
#ifdef ONE_UNIT
#include "small_malloc.c"
#endif
#include <stdlib.h>

static void (*volatile release)(void *) = free;
void *volatile lost;

int main(void) {
    lost = malloc(7);
    release(aligned_alloc(256, 10));
    free(malloc(10));
    release(malloc(10));
    return 0;
}
