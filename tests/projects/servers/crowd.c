/* Has 5,000 tiny functions, named member_*. */
#include <stddef.h>

#include "filters.h"
#include "work.h"

enum { THREADS = 4 };

/* clang-format off */
#define TIMES_1000(X, name)                                                                        \
    TIMES_100(X, name##0) TIMES_100(X, name##1) TIMES_100(X, name##2) TIMES_100(X, name##3)        \
    TIMES_100(X, name##4) TIMES_100(X, name##5) TIMES_100(X, name##6) TIMES_100(X, name##7)        \
    TIMES_100(X, name##8) TIMES_100(X, name##9)
#define EACH_MEMBER(X)                                                                             \
    TIMES_1000(X, member_0) TIMES_1000(X, member_1) TIMES_1000(X, member_2)                        \
    TIMES_1000(X, member_3) TIMES_1000(X, member_4)
/* clang-format on */
#define DEFINE_MEMBER(name)                                                                        \
    static void name(void) {                                                                       \
    }

EACH_MEMBER(DEFINE_MEMBER)

static void (*const MEMBERS[])(void) = {EACH_MEMBER(LISTED)};

static void *call_members(void *times) {
    for (long round = 0; round < (long)times; round++) {
        for (size_t i = 0; i < COUNT_OF(MEMBERS); i++) {
            MEMBERS[i]();
        }
    }
    return NULL;
}

static void call_members_in_threads(void *times) {
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++) {
        REQUIRE(pthread_create(&threads[i], NULL, call_members, times) == 0);
    }
    for (int i = 0; i < THREADS; i++) {
        pthread_join(threads[i], NULL);
    }
}

int main(int argc, char **argv) {
    EACH_STEP {
        CASE("alone") {
            call_members((void *)atol(STEP_VALUE()));
        }
        CASE("in-threads") {
            call_members_in_threads((void *)atol(STEP_VALUE()));
        }
        CASE("in-child") {
            long times = atol(STEP_VALUE());
            pid_t child = fork();
            call_members((void *)times);
            if (child == 0) {
                _exit(0);
            }
            await_child(child);
        }
        CASE("close-code") {
            refuse_executable_memory();
        }
        CASE("idle-threads") {
            start_idle_threads();
        }
    }
    return 0;
}
