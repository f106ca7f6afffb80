/* Many threads, many children, and long runs. The second argument says how many, or how long. */
#include <pthread.h>
#include <sys/wait.h>

#include "cases.h"

static pthread_barrier_t barrier;

KEEP void inner(void) {
    BARRIER();
}

KEEP void *outer(void *times) {
    for (long i = 0; i < (long)times; i++) {
        inner();
    }
    return NULL;
}

KEEP void *together(void *times) {
    pthread_barrier_wait(&barrier);
    outer(times);
    BARRIER();
    return NULL;
}

static int compare(const void *a, const void *b) {
    return *(const int *)a - *(const int *)b;
}

/* Takes one of 256 paths, and ends in libc. */
KEEP void wander(unsigned path, int depth);
#define TURN(name)                                                                                 \
    KEEP void name(unsigned path, int depth) {                                                     \
        wander(path / 2, depth - 1);                                                               \
        BARRIER();                                                                                 \
    }
TURN(left)
TURN(right)
KEEP void wander(unsigned path, int depth) {
    int values[64];
    if (depth) {
        (path % 2 ? left : right)(path, depth);
    } else {
        for (int i = 0; i < 64; i++) {
            values[i] = rand();
        }
        qsort(values, 64, sizeof(int), compare);
    }
    BARRIER();
}

static void run_threads(int count, void *(*routine)(void *), long times) {
    pthread_t threads[64];
    for (int i = 0; i < count; i++) {
        REQUIRE(pthread_create(&threads[i], NULL, routine, (void *)times) == 0);
    }
    for (int i = 0; i < count; i++) {
        pthread_join(threads[i], NULL);
    }
}

static void run_child(void) {
    int status = 1;
    pid_t child = fork();
    if (child == 0) {
        outer((void *)10);
        _exit(0);
    }
    REQUIRE(waitpid(child, &status, 0) == child && status == 0);
}

int main(int argc, char **argv) {
    long count = atol(argv[2]);
    CASE("race") {
        pthread_barrier_init(&barrier, NULL, 64);
        run_threads(64, together, count);
    }
    CASE("threads") {
        for (long i = 0; i < count; i++) {
            run_threads(1, outer, 10);
        }
    }
    CASE("forks") {
        for (long i = 0; i < count; i++) {
            run_child();
        }
    }
    CASE("seconds") {
        for (double end = seconds_on(CLOCK_MONOTONIC) + count; seconds_on(CLOCK_MONOTONIC) < end;) {
            for (int i = 0; i < 100; i++) {
                wander(rand(), 8);
            }
            run_threads(2, outer, 1000);
        }
    }
    char line[256];
    for (FILE *status = fopen("/proc/self/status", "r"); fgets(line, sizeof(line), status);) {
        if (strncmp(line, "VmHWM:", 6) == 0) {
            printf("%ld\n", 1024 * atol(line + 6));
        }
    }
    return 0;
}
