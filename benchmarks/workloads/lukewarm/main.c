/* Calls each generated function 200 times, in the order that the argument names. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "lukewarm.h"

enum { CALLS = 200 };

/* Goes through all the functions `passes` times, and calls each `repeats` times in a row. */
static uint64_t call_all(int passes, int repeats) {
    uint64_t x = 1;
    for (int pass = 0; pass < passes; pass++) {
        for (const Part *const *part = parts; *part; part++) {
            for (int index = 0; index < FUNCTIONS_IN_PART; index++) {
                for (int repeat = 0; repeat < repeats; repeat++) {
                    x = (**part)[index](x);
                }
            }
        }
    }
    return x;
}

int main(int argc, char **argv) {
    if (argc == 2 && strcmp(argv[1], "in-turn") == 0) {
        printf("%" PRIu64 "\n", call_all(CALLS, 1));
    } else if (argc == 2 && strcmp(argv[1], "in-a-row") == 0) {
        printf("%" PRIu64 "\n", call_all(1, CALLS));
    } else {
        fprintf(stderr, "usage: %s in-turn|in-a-row\n", argv[0]);
        return 2;
    }
    return 0;
}
