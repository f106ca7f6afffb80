#include "work.h"

#include <semaphore.h>

enum { IDLE_THREADS = 1000, IDLE_STACK_SIZE = 1 << 20 };

KEEP void tiny(void) {
    BARRIER();
}

KEEP void work(long times) {
    for (long i = 0; i < times; i++) {
        tiny();
    }
    BARRIER();
}

KEEP void heat(void) {
    for (int i = 0; i < HOT; i++) {
        work(1);
    }
}

KEEP void spin(long turns) {
    for (long i = 0; i < turns; i++) {
        BARRIER();
    }
}

static long address_space_kb(void) {
    long pages = 0;
    FILE *file = fopen("/proc/self/statm", "r");
    REQUIRE(file && fscanf(file, "%ld", &pages) == 1);
    fclose(file);
    return pages * (getpagesize() / 1024);
}

static void *idle(void *has_started) {
    tiny();
    sem_post(has_started);
    for (;;) {
        pause();
    }
    return NULL;
}

void start_idle_threads(void) {
    static sem_t has_started;
    pthread_attr_t attributes;
    sem_init(&has_started, 0, 0);
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, IDLE_STACK_SIZE);
    long before = address_space_kb();
    for (int i = 0; i < IDLE_THREADS; i++) {
        pthread_t thread;
        REQUIRE(pthread_create(&thread, &attributes, idle, &has_started) == 0);
        sem_wait(&has_started);
    }
    printf("%ld\n", address_space_kb() - before);
}

void await_child(pid_t child) {
    int status = -1;
    REQUIRE(child > 0 && waitpid(child, &status, 0) == child && status == 0);
}
