/* Functions that a program calls for the first time, late in its life. */
#include "work.h"

enum { OUTER_FUNCTIONS = 50 };

#define EACH_FRESH(X)                                                                              \
    TIMES_100(X, fresh_0) TIMES_100(X, fresh_1) TIMES_100(X, fresh_2) TIMES_100(X, fresh_3)
#define DEFINE_FRESH(name)                                                                         \
    KEEP static void name(void (*inner)(void)) {                                                   \
        if (inner) {                                                                               \
            inner();                                                                               \
        }                                                                                          \
        BARRIER();                                                                                 \
    }

EACH_FRESH(DEFINE_FRESH)

static void (*const FRESH[])(void (*)(void)) = {EACH_FRESH(LISTED)};

KEEP void call_fresh_functions(void) {
    for (size_t i = 0; i < COUNT_OF(FRESH); i++) {
        FRESH[i](NULL);
    }
}

KEEP void call_along_many_paths(void) {
    for (int i = 0; i < OUTER_FUNCTIONS; i++) {
        FRESH[i](call_fresh_functions);
    }
}
