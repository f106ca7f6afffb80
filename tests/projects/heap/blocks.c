/* Allocates through libc in known ways. */
#include <errno.h>
#include <locale.h>
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "cases.h"

enum { KIB = 1024, MIB = KIB * KIB, THREADS = 64, EACH = 1000 };

void *volatile lost;
static volatile size_t too_much = SIZE_MAX / 2;

KEEP void every_kind(void) {
    void *aligned = NULL;
    REQUIRE(posix_memalign(&aligned, 64, 1000) == 0);
    void *blocks[] = {malloc(1), calloc(10, 2), aligned_alloc(64, 256), memalign(64, 3000),
                      aligned};
    blocks[0] = realloc(blocks[0], 40000);
    blocks[1] = reallocarray(blocks[1], 1000, 500);
    for (size_t i = 0; i < sizeof(blocks) / sizeof(*blocks); i++) {
        free(blocks[i]);
    }
    free(realloc(NULL, 7));
    free(NULL);
    BARRIER();
}

/* The block that cannot grow is still there, and is leaked. */
KEEP void failures(void) {
    errno = 0;
    REQUIRE(!malloc(too_much) && errno == ENOMEM);
    REQUIRE(!calloc(too_much, 4));
    errno = EDOM;
    lost = malloc(10);
    free(malloc(5));
    REQUIRE(errno == EDOM);
    REQUIRE(!realloc(lost, too_much));
}

KEEP void *tiny(size_t size) {
    void *block = malloc(size);
    BARRIER();
    return block;
}

KEEP void *tail_calls_malloc(size_t size) {
    return malloc(size);
}

/* These two have stack frames of one size, and are as small as what they call. */
KEEP void left(void) {
    free(tiny(8));
    BARRIER();
}

KEEP void right(void) {
    free(tiny(24));
    free(tail_calls_malloc(16));
    BARRIER();
}

/* The leak is on the same path as all the rest. */
KEEP void churn(long count) {
    for (long i = 0; i < count; i++) {
        void *block = tiny(100);
        if (i != count / 2) {
            free(block);
        }
    }
}

KEEP void large_leak(void) {
    lost = malloc(50 * 1000 * 1000);
}

KEEP void leaks_a_copy(void) {
    lost = strdup("twelve bytes");
}

/* It is called through a relocation in data, as a library's table of callbacks would have it. */
void (*volatile release)(void *) = free;

/* Each of these makes libc allocate something for itself. */
KEEP void use_libc(void) {
    time_t now = time(NULL);
    char *text = NULL;
    setlocale(LC_ALL, "C.UTF-8");
    REQUIRE(localtime(&now));
    REQUIRE(asprintf(&text, "%s", strerror(12345)) > 0);
    release(text);
    FILE *file = fopen("/proc/self/stat", "r");
    size_t size = 1;
    text = malloc(size);
    REQUIRE(getline(&text, &size, file) > 0);
    free(text);
    fclose(file);
    puts("done");
    BARRIER();
}

KEEP void *before_peak(void) {
    free(tiny(2 * MIB));
    return tiny(1 * MIB);
}

KEEP void at_peak(void) {
    free(tiny(3 * MIB));
    BARRIER();
}

KEEP void after_peak(void) {
    lost = tiny(2 * MIB);
}

KEEP char *map(size_t size) {
    char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(memory != MAP_FAILED);
    return memory;
}

KEEP void unmaps_all(void) {
    munmap(map(MIB), MIB);
    munmap(mremap(map(MIB), MIB, 2 * MIB, MREMAP_MAYMOVE), 2 * MIB);
    BARRIER();
}

KEEP void unmaps_the_middle(void) {
    munmap(map(4 * MIB) + MIB, MIB);
    BARRIER();
}

static pthread_barrier_t barrier;
static void *made[THREADS][EACH];

/* Each thread frees what the next has allocated, once all have allocated. */
KEEP void *worker(void *argument) {
    size_t number = (size_t)argument;
    for (int i = 0; i < EACH; i++) {
        made[number][i] = tiny(500);
    }
    pthread_barrier_wait(&barrier);
    for (int i = number ? 0 : 1; i < EACH; i++) {
        free(made[(number + 1) % THREADS][i]);
        left();
    }
    return NULL;
}

KEEP void threads(void) {
    pthread_t all[THREADS];
    pthread_barrier_init(&barrier, NULL, THREADS);
    for (size_t i = 0; i < THREADS; i++) {
        REQUIRE(pthread_create(&all[i], NULL, worker, (void *)i) == 0);
    }
    for (size_t i = 0; i < THREADS; i++) {
        pthread_join(all[i], NULL);
    }
}

KEEP void in_child(void *inherited) {
    free(inherited);
    lost = tiny(33);
}

/* The first child frees a block that its parent leaks. The second does not allocate. */
KEEP void forks(void) {
    void *block = tiny(1000);
    for (int i = 0; i < 2; i++) {
        int status;
        if (fork() == 0) {
            if (i == 0) {
                in_child(block);
            }
            _exit(0);
        }
        REQUIRE(wait(&status) > 0 && status == 0);
    }
}

KEEP void after_peak_of_child(void) {
    lost = malloc(7);
}

/* The peak is 3,000 bytes and the number. */
KEEP void serve(size_t number) {
    lost = malloc(10);
    free(tiny(2990 + number));
    after_peak_of_child();
    BARRIER();
}

/* Children run in turn. Of every four, one allocates nothing, one is killed, and one has a second
 * path. */
KEEP void many_forks(long count) {
    for (long i = 0; i < count; i++) {
        if (fork() == 0) {
            if (i % 4 != 0) {
                serve((size_t)i);
            }
            if (i % 4 == 1) {
                raise(SIGKILL);
            }
            if (i % 4 == 2) {
                left();
            }
            _exit(0);
        }
        REQUIRE(wait(NULL) > 0);
    }
}

/* 32 callers times 32 callees make paths for several blocks in the file. */
#define FOUR(X, n) X(n##0) X(n##1) X(n##2) X(n##3)
#define SIXTEEN(X, n) FOUR(X, n##0) FOUR(X, n##1) FOUR(X, n##2) FOUR(X, n##3)
#define THIRTY_TWO(X) SIXTEEN(X, a) SIXTEEN(X, b)
#define CALLEE(n)                                                                                  \
    KEEP void callee_##n(void) {                                                                   \
        free(lost);                                                                                \
        lost = malloc(8);                                                                          \
    }
#define CALLER(n)                                                                                  \
    KEEP void caller_##n(void) {                                                                   \
        call_all();                                                                                \
        BARRIER();                                                                                 \
    }
#define CALL_CALLEE(n) callee_##n();
#define CALL_CALLER(n) caller_##n();

THIRTY_TWO(CALLEE)

KEEP void call_all(void) {
    THIRTY_TWO(CALL_CALLEE)
    BARRIER();
}

THIRTY_TWO(CALLER)

int main(int argc, char **argv) {
    CASE("counts") {
        every_kind();
        failures();
        for (int i = 0; i < HOT; i++) {
            left();
            right();
        }
    }
    CASE("locked") {
        REQUIRE(mlockall(MCL_CURRENT | MCL_FUTURE) == 0);
        THIRTY_TWO(CALL_CALLER)
    }
    CASE("leaks") {
        churn(atol(argv[2]));
        large_leak();
        leaks_a_copy();
    }
    CASE("clean") {
        every_kind();
        use_libc();
    }
    CASE("peak") {
        void *block = before_peak();
        at_peak();
        free(block);
        after_peak();
    }
    CASE("mappings") {
        unmaps_all();
        unmaps_the_middle();
    }
    CASE("threads") {
        threads();
    }
    CASE("forks") {
        forks();
    }
    CASE("many_forks") {
        many_forks(atol(argv[2]));
    }
    CASE("stays") {
        churn(1000);
        REQUIRE(write(1, "ready\n", 6) == 6);
        pause();
    }
    CASE("killed") {
        churn(1000);
        raise(SIGKILL);
    }
    return 0;
}
