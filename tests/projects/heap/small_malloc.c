/* An allocator whose free is small enough to be inlined. With REUSES, it gives the address that was
 * freed last out again. */
#include <stddef.h>

#include "cases.h"

static _Alignas(16) char arena[1 << 20];
static size_t used;
static void *volatile spare;

KEEP void *malloc(size_t size) {
#ifdef REUSES
    if (spare) {
        return spare;
    }
#endif
    char *block = arena + used;
    used += (size / 16 + 1) * 16;
    return block;
}

void free(void *block) {
    spare = block;
}

/* Cuts its result out of a larger block. */
KEEP void *aligned_alloc(size_t alignment, size_t size) {
    char *block = malloc(size + alignment);
    return block + alignment - (size_t)block % alignment;
}
