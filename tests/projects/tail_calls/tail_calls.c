/* Functions that end in tail calls. The first argument names a case, and the second is a count. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common.h"

#define CASE(name) FUNCTION void case_##name(long count)

typedef void (*Step)(long);

FUNCTION void last(long turns) {
    SPIN(turns);
}

FUNCTION void second(long turns) {
    last(turns);
}

FUNCTION void first(long turns) {
    second(turns);
}

FUNCTION void to_library(long turns) {
    library_entry(turns);
}

CASE(chain) {
    for (long i = 0; i < count; i++) {
        first(1000);
        last(1000);
        to_library(1000);
        library_entry(1000);
    }
    KEEP();
}

/* Mutual tail recursion. */
void pong(long left);

FUNCTION void ping(long left) {
    KEEP();
    if (left) {
        pong(left - 1);
    }
}

FUNCTION void pong(long left) {
    KEEP();
    ping(left);
}

CASE(mutual) {
    ping(count);
    ping(count);
    KEEP();
}

/* One site calls these in turn, so all have the same return address and stack address. */
Step table[] = {second, last};
Step variable = last;
struct Methods {
    long padding;
    Step step;
} methods = {0, last};
struct Methods *volatile object = &methods;
volatile long one = 1;
void *volatile block;

FUNCTION void by_register(long turns) {
    Step step = table[1];
    __asm__("" : "+r"(step));
    step(turns);
}

FUNCTION void by_member(long turns) {
    object->step(turns);
}

FUNCTION void by_index(long turns) {
    table[one](turns);
}

FUNCTION void by_variable(long turns) {
    variable(turns);
}

FUNCTION void to_libc(long turns) {
    free(block);
}

Step volatile steps[] = {last,        second,    last,     to_libc,    last,
                         by_register, by_member, by_index, by_variable};
volatile long step_count = sizeof(steps) / sizeof(*steps);

CASE(pointers) {
    for (long i = 0; i < count * step_count; i++) {
        steps[i % step_count](1000);
    }
    KEEP();
}

/* A thin wrapper of slow work, which is called often enough to be judged. */
CASE(wrapper) {
    for (long i = 0; i < count; i++) {
        steps[1](300000);
    }
    KEEP();
}

/* All three are demoted. Then the last one runs for long, by way of the others. */
CASE(demoted) {
    for (long i = 0; i < count; i++) {
        first(1);
    }
    first(500000000);
    KEEP();
}

/* The wrappers are demoted while they do nothing, and later jump to a timed function. */
FUNCTION void seldom_inner(long turns) {
    KEEP();
    if (turns) {
        last(turns);
    }
}

FUNCTION void seldom(long turns) {
    seldom_inner(turns);
}

CASE(seldom) {
    for (long i = 0; i < count; i++) {
        seldom(0);
    }
    for (long i = 0; i < one * 5; i++) {
        seldom(1000);
    }
    KEEP();
}

/* A demoted function has two ways to the same callee, so the code cannot say which it took. */
FUNCTION void left(long turns) {
    last(turns + 1);
}

FUNCTION void right(long turns) {
    last(turns + 2);
}

FUNCTION void either(long turns) {
    if (turns % 2) {
        left(turns);
    } else {
        right(turns);
    }
}

CASE(choice) {
    for (long i = 0; i < count; i++) {
        either(i % 2);
    }
    either(250000000);
    either(250000001);
    KEEP();
}

/* The time in libc is the wrapper's, and the time after it is not. */
static char text[1 << 22];

FUNCTION size_t measure(const char *string) {
    return strlen(string);
}

CASE(libc) {
    memset(text, 'a', sizeof(text) - 1);
    for (long i = 0; i < count; i++) {
        KEEP();
        one = measure(text) > 0;
    }
    SPIN(500000000);
}

/* Waits in a tail callee. */
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static volatile int is_held;

FUNCTION void take(void) {
    pthread_mutex_lock(&mutex);
}

FUNCTION void nap(long microseconds) {
    usleep(microseconds);
}

FUNCTION void doze(long microseconds) {
    usleep(microseconds + 1);
}

FUNCTION void rest(long microseconds) {
    nap(microseconds);
}

FUNCTION void *hold(void *unused) {
    pthread_mutex_lock(&mutex);
    is_held = 1;
    usleep(300000);
    pthread_mutex_unlock(&mutex);
    return unused;
}

CASE(lock) {
    pthread_t holder;
    for (long i = 0; i < count; i++) {
        take();
        pthread_mutex_unlock(&mutex);
    }
    pthread_create(&holder, NULL, hold, NULL);
    while (!is_held) {
    }
    take();
    pthread_join(holder, NULL);
    KEEP();
}

Step volatile sleepers[] = {nap, doze};

CASE(sleep) {
    rest(50000);
    for (long i = 0; i < count; i++) {
        sleepers[i % 2](50000);
    }
    usleep(50000);
    KEEP();
}

/* GCC moves the rare branch to a cold part, which the function reaches by a jump. */
__attribute__((cold)) FUNCTION void rare(void) {
    KEEP();
}

FUNCTION void split(long turns) {
    if (turns) {
        rare();
        SPIN(turns);
        rare();
    }
    free(block);
}

CASE(cold) {
    for (long i = 0; i < count; i++) {
        split(0);
    }
    split(500000000);
    KEEP();
}

/* A pointer that is changed during the call says nothing about that call. */
Step state;

FUNCTION void change_state(long turns) {
    state = second;
    KEEP();
    last(turns);
    KEEP();
}

CASE(state) {
    for (long i = 0; i < count; i++) {
        state = change_state;
        KEEP();
        state(1);
        second(1);
    }
    state = change_state;
    KEEP();
    state(500000000);
    KEEP();
}

/* The child of a fork goes on deep in a recursion, of which every other call was a tail call. */
FUNCTION void descend(long depth);

FUNCTION void step_down(long depth) {
    descend(depth - 1);
}

FUNCTION void descend(long depth) {
    if (depth == 3 && fork()) {
        wait(NULL);
    } else if (depth) {
        step_down(depth);
    }
    last(1);
    KEEP();
}

CASE(fork) {
    descend(count);
    KEEP();
}

int main(int argc, char **argv) {
#define RUN(name)                                                                                  \
    if (!strcmp(argv[1], #name)) {                                                                 \
        case_##name(atol(argv[2]));                                                                \
    }
    RUN(chain)
    RUN(mutual)
    RUN(pointers)
    RUN(wrapper)
    RUN(demoted)
    RUN(seldom)
    RUN(choice)
    RUN(libc)
    RUN(lock)
    RUN(sleep)
    RUN(cold)
    RUN(state)
    RUN(fork)
    return 0;
}
