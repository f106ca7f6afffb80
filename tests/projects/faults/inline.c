#include "cases.h"

/* C99 gives this no symbol, so a hook that took its address would not link. */
__attribute__((always_inline)) inline int square(int value) {
    return value * value;
}

int finds(void);
int twice(int value);

int main(int argc, char **argv) {
    printf("%d\n", square(argc + 2));
#ifdef WITH_FINDER
    REQUIRE(finds() && twice(4) == 8);
#endif
    return 0;
}
