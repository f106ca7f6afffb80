/* A sealed library. Its one function says whether its own first bytes have changed. */
#include <string.h>

enum { WATCHED_BYTES = 24 };

static int calls;
static char first_code[WATCHED_BYTES];

int NAME(void) {
    if (!calls++) {
        memcpy(first_code, (const void *)NAME, WATCHED_BYTES);
    }
    return memcmp(first_code, (const void *)NAME, WATCHED_BYTES) != 0;
}
