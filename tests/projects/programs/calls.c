#include <signal.h>
#include <sys/resource.h>

#include "header.h"

KEEP void leaf(void) {
    BARRIER();
}

KEEP void branch(int leaves) {
    for (int i = 0; i < leaves; i++) {
        leaf();
    }
    BARRIER();
}

KEEP void slow(void) {
    burn(0.2);
}

/* Tiny at first, so it is demoted before it does anything of note. */
KEEP void fickle(int mood) {
    if (mood == 1) {
        burn(0.3);
    } else if (mood == 2) {
        usleep(300000);
    } else if (mood == 3) {
        slow();
    }
    BARRIER();
}

KEEP int compare(const void *left, const void *right) {
    static long calls;
    if (!left) {
        return printf("%ld\n", calls);
    }
    calls++;
    return *(const int *)left - *(const int *)right;
}

KEEP void sort(void) {
    static int items[200000];
    for (int round = 0; round < 1 + SCALED(9); round++) {
        for (int i = 0; i < 200000; i++) {
            items[i] = rand();
        }
        qsort(items, 200000, sizeof(int), compare);
    }
    compare(NULL, NULL);
    BARRIER();
}

KEEP void descend(int depth, int fatal_signal) {
    if (depth > 1) {
        descend(depth - 1, fatal_signal);
    } else if (fatal_signal) {
        raise(fatal_signal);
    }
    BARRIER();
}

/* Each of its calls spins for so long. It does not read the CPU clock. */
KEEP void spin_down(int depth, double seconds) {
    for (double until = seconds_on(CLOCK_MONOTONIC) + seconds;
         seconds_on(CLOCK_MONOTONIC) < until;) {
    }
    if (depth > 1) {
        spin_down(depth - 1, seconds);
    }
    BARRIER();
}

/* Makes calls that are long enough to be checked for waiting, between two calls of getppid. Then
 * prints the seconds and the context switches that this took. */
KEEP void make_long_calls(void) {
    struct rusage before, after;
    double started = seconds_on(CLOCK_MONOTONIC);
    getrusage(RUSAGE_SELF, &before);
    getppid();
    for (int i = 0; i < 200; i++) {
        spin_down(1, 200e-6);
    }
    getppid();
    getrusage(RUSAGE_SELF, &after);
    long switches = after.ru_nvcsw + after.ru_nivcsw - before.ru_nvcsw - before.ru_nivcsw;
    printf("%f %ld\n", seconds_on(CLOCK_MONOTONIC) - started, switches);
}

KEEP void pong(int depth);

KEEP void ping(int depth) {
    depth ? pong(depth - 1) : slow();
    BARRIER();
}

KEEP void pong(int depth) {
    ping(depth);
    BARRIER();
}

KEEP int nap(void) {
    return usleep(200000);
}

KEEP void escape(jmp_buf *to) {
    longjmp(*to, 1);
}

int main(int argc, char **argv) {
    CASE("few") {
        branch(3);
        branch(4);
        leaf();
        in_header();
    }
    CASE("many") {
        for (long i = 0; i < atol(argv[2]); i++) {
            branch(10);
        }
    }
    CASE("slow") {
        slow();
        branch(10000);
    }
    CASE("fickle") {
        for (int left = SCALED(1000000); left > 0; left--) {
            fickle(0);
        }
        fickle(atoi(argv[2]));
    }
    CASE("sort") {
        sort();
    }
    CASE("deep") {
        descend(100000, atoi(argv[2]));
    }
    CASE("recursions") {
        for (int i = 0; i < 500; i++) {
            descend(2000, 0);
        }
        for (int i = 0; i < 100; i++) {
            spin_down(100, 10e-6);
        }
    }
    CASE("long_calls") {
        make_long_calls();
    }
    CASE("mutual") {
        ping(500);
    }
    CASE("longjmp") {
        static jmp_buf back;
        for (volatile int i = 0; i < HOT; i = i + 1) {
            if (!setjmp(back)) {
                escape(&back);
            }
        }
        branch(1);
    }
    CASE("tail") {
        nap();
    }
    CASE("serve") {
        branch(HOT);
        puts("ready");
        fflush(stdout);
        getchar();
        branch(5);
    }
    CASE("hide") {
        for (int fd = 0; fd < 1024; fd++) {
            close(fd);
        }
        REQUIRE(chdir("/") == 0);
        branch(HOT);
    }
    CASE("maps") {
        char line[4096];
        branch(HOT);
        FILE *maps = fopen("/proc/self/maps", "r");
        while (fgets(line, sizeof(line), maps)) {
            fputs(line, stdout);
        }
    }
    CASE("status") {
        return atoi(argv[2]);
    }
    return 0;
}
