/* Prints its address space in KB twice: alone, and with as many idle threads as the argument says.
 * Each thread has made one call. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

enum { STACK_BYTES = 256 * 1024 };

static pthread_barrier_t all_idle, measured;

__attribute__((noinline)) void step(void) {
    __asm__ volatile("");
}

__attribute__((noinline)) void *idle(void *unused) {
    step();
    pthread_barrier_wait(&all_idle);
    pthread_barrier_wait(&measured);
    return unused;
}

static void print_address_space(void) {
    FILE *status = fopen("/proc/self/status", "r");
    char line[256];
    long kilobytes;
    while (fgets(line, sizeof(line), status)) {
        if (sscanf(line, "VmSize: %ld", &kilobytes) == 1) {
            printf("%ld\n", kilobytes);
        }
    }
    fclose(status);
}

int main(int argc, char **argv) {
    int count = argc == 2 ? atoi(argv[1]) : 1000;
    pthread_t *threads = calloc(count, sizeof(pthread_t));
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    pthread_barrier_init(&all_idle, NULL, count + 1);
    pthread_barrier_init(&measured, NULL, count + 1);

    print_address_space();
    for (int index = 0; index < count; index++) {
        if (pthread_create(&threads[index], &attributes, idle, NULL) != 0) {
            return 1;
        }
    }
    pthread_barrier_wait(&all_idle);
    print_address_space();
    pthread_barrier_wait(&measured);

    for (int index = 0; index < count; index++) {
        pthread_join(threads[index], NULL);
    }
    free(threads);
    return 0;
}
