/* Calls tiny functions in every way that there is. The arguments name a case, and give a count. */
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common.h"

typedef void (*Step)(long);

static Step volatile next_step;
static volatile long zero;
static long rounds;

FUNCTION void tiny(long turns) {
    SPIN(turns);
}

FUNCTION void other(long turns) {
    SPIN(turns + turns);
}

FUNCTION void jumps_to_tiny(long turns) {
    tiny(turns);
}

FUNCTION void jumps_twice(long turns) {
    jumps_to_tiny(turns);
}

FUNCTION void jumps_to_library(long turns) {
    library_entry(turns);
}

FUNCTION void jumps_to_libc(long pointer) {
    free((void *)pointer);
}

FUNCTION void jumps_by_pointer(long turns) {
    next_step(turns);
}

FUNCTION void recurse(long depth) {
    if (depth) {
        recurse(depth - 1);
    }
    KEEP();
}

/* Every step has the same return address. */
FUNCTION void by_pointer(Step step) {
    step(zero);
    KEEP();
}

/* This has more calls through a pointer than a chain of stubs has room for. */
FUNCTION void from_many_places(Step step) {
#define FOUR_TIMES(code) code code code code
    FOUR_TIMES(FOUR_TIMES(step(zero); step(zero); tiny(zero);))
    KEEP();
}

FUNCTION void one_round(long round) {
    static const Step steps[] = {tiny,          jumps_to_tiny,    jumps_twice,     library_work,
                                 jumps_to_libc, jumps_to_library, jumps_by_pointer};
    static const Step targets[] = {tiny, other, (Step)free, jumps_to_tiny};
    tiny(zero);
    recurse(2 + zero);
    jumps_twice(zero);
    from_many_places(other);
    if (next_step) {
        next_step = targets[round % 4];
    }
    for (size_t i = 0; i < sizeof(steps) / sizeof(*steps) - !next_step; i++) {
        by_pointer(steps[i]);
    }
}

FUNCTION void *all_rounds(void *unused) {
    for (long round = 0; round < rounds; round++) {
        one_round(round);
    }
    return unused;
}

static long comparisons;

FUNCTION int compare(const void *left, const void *right) {
    comparisons++;
    return *(const int *)left - *(const int *)right;
}

/* The function is demoted before libc first calls it. */
FUNCTION void sort(void) {
    int numbers[] = {3, 1, 2};
    for (long round = 0; round < rounds; round++) {
        numbers[0] += compare(numbers, numbers);
    }
    qsort(numbers, 3, sizeof(int), compare);
    printf("%ld\n", comparisons - rounds);
}

FUNCTION void *take_name(void *name) {
    prctl(PR_SET_NAME, name);
    return NULL;
}

FUNCTION void on_signal(int number) {
    zero = number - SIGUSR1;
}

/* The thread ends too soon for a sample. */
FUNCTION void signals_and_short_thread(void) {
    pthread_t thread;
    pthread_create(&thread, NULL, take_name, "short-lived");
    pthread_join(thread, NULL);
    signal(SIGUSR1, on_signal);
    for (long round = 0; round < rounds; round++) {
        raise(SIGUSR1);
    }
}

FUNCTION void in_threads(void) {
    pthread_t threads[4];
    for (int i = 0; i < 4; i++) {
        pthread_create(&threads[i], NULL, all_rounds, NULL);
    }
    for (int i = 0; i < 4; i++) {
        pthread_join(threads[i], NULL);
    }
}

/* The first child finds no function demoted, and the second finds them all so. */
FUNCTION void in_children(void) {
    for (int i = 0; i < 2; i++) {
        if (fork() == 0) {
            all_rounds(NULL);
            _exit(0);
        }
        wait(NULL);
        all_rounds(NULL);
    }
}

int main(int argc, char **argv) {
    rounds = argc > 2 ? atol(argv[2]) : 0;
    if (strcmp(argv[1], "threads") == 0) {
        in_threads(); /* They would share next_step, so it stays null. */
    } else if (strcmp(argv[1], "sort") == 0) {
        sort();
    } else if (strcmp(argv[1], "signals") == 0) {
        signals_and_short_thread();
    } else {
        next_step = tiny;
        if (strcmp(argv[1], "forks") == 0) {
            in_children();
        } else {
            all_rounds(NULL);
        }
    }
    return 0;
}
