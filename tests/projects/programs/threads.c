#include <pthread.h>
#include <signal.h>
#include <threads.h>

#include "cases.h"

static pthread_barrier_t barrier;
static pthread_key_t key;

KEEP void inner(void) {
    BARRIER();
}

KEEP void outer(void) {
    inner();
    inner();
    BARRIER();
}

KEEP void *repeat(void *times) {
    for (long i = 0; i < (long)times; i++) {
        outer();
    }
    return NULL;
}

KEEP void *together(void *times) {
    pthread_barrier_wait(&barrier);
    repeat(times);
    BARRIER();
    return NULL;
}

KEEP int repeat_c11(void *times) {
    repeat(times);
    BARRIER();
    return 7;
}

KEEP void farewell(void *times) {
    repeat(times);
    BARRIER();
}

KEEP void *leave_early(void *times) {
    pthread_setspecific(key, times);
    pthread_exit((void *)42);
}

KEEP void *masked(void *unused) {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    burn(0.2);
    return unused;
}

KEEP void *sleeper(void *unused) {
    pthread_barrier_wait(&barrier);
    pause();
    return unused;
}

static void *run_threads(int count, void *(*routine)(void *), long times) {
    pthread_t threads[64];
    void *result = NULL;
    for (int i = 0; i < count; i++) {
        REQUIRE(pthread_create(&threads[i], NULL, routine, (void *)times) == 0);
    }
    for (int i = 0; i < count; i++) {
        pthread_join(threads[i], &result);
    }
    return result;
}

int main(int argc, char **argv) {
    CASE("race") {
        pthread_barrier_init(&barrier, NULL, 8);
        run_threads(8, together, SCALED(200000));
    }
    CASE("tiny") {
        for (int i = 0; i < SCALED(5000); i++) {
            run_threads(4, repeat, 10);
        }
    }
    /* The threads' entry function is demoted while only main calls it, directly. */
    for (int i = 0; argc > 2 && i < HOT; i++) {
        repeat(0);
        repeat_c11(0);
    }
    CASE("posix") {
        run_threads(4, repeat, 5000000);
    }
    CASE("c11") {
        thrd_t threads[4];
        int result = 0;
        for (int i = 0; i < 4; i++) {
            thrd_create(&threads[i], repeat_c11, (void *)5000000);
        }
        for (int i = 0; i < 4; i++) {
            thrd_join(threads[i], &result);
        }
        REQUIRE(result == 7);
    }
    CASE("destructors") {
        pthread_key_create(&key, farewell);
        for (int i = 0; i < SCALED(100); i++) {
            REQUIRE(run_threads(4, leave_early, 1000) == (void *)42);
        }
    }
    CASE("masked") {
        run_threads(1, masked, 0);
    }
    CASE("libc-signals") { /* setuid and cancellation each signal the other thread */
        pthread_t thread;
        void *result = NULL;
        pthread_barrier_init(&barrier, NULL, 2);
        pthread_create(&thread, NULL, sleeper, NULL);
        pthread_barrier_wait(&barrier);
        pthread_cancel(thread);
        pthread_join(thread, &result);
        REQUIRE(result == PTHREAD_CANCELED);
        pthread_create(&thread, NULL, masked, NULL);
        REQUIRE(setuid(getuid()) == 0);
        pthread_join(thread, NULL);
    }
    return 0;
}
