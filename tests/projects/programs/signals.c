#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/time.h>

#include "cases.h"

static volatile long handled;
static sigjmp_buf escape;

KEEP void tick(void) {
    BARRIER();
}

KEEP void in_handler(void) {
    handled++;
}

KEEP void handler(int number) {
    (void)number;
    in_handler();
    BARRIER();
}

KEEP void jumping_handler(int number) {
    (void)number;
    handled++;
    siglongjmp(escape, 1);
}

KEEP void afterwards(void) {
    burn(0.1);
}

KEEP void roomy_handler(int number) {
    volatile char room[1 << 20];
    for (size_t i = sizeof(room); i > 0; i -= 1024) {
        room[i - 1] = (char)number;
    }
}

static void interrupt_often(void (*routine)(int), long microseconds) {
    struct sigaction action = {.sa_handler = routine};
    struct itimerval timer = {{0, microseconds}, {0, microseconds}};
    sigaction(SIGALRM, &action, NULL);
    setitimer(ITIMER_REAL, &timer, NULL);
}

int main(int argc, char **argv) {
    CASE("handlers") {
        long ticks = 0;
        interrupt_often(handler, 100);
        for (; handled < 1500; ticks++) {
            tick();
        }
        interrupt_often(SIG_IGN, 0);
        printf("%ld %ld\n", ticks, handled);
    }
    CASE("jumps") {
        if (!sigsetjmp(escape, 1)) {
            interrupt_often(jumping_handler, 200);
        }
        while (handled < 500) {
            tick();
        }
        interrupt_often(SIG_IGN, 0);
        afterwards();
    }
    CASE("defaults") {
        for (int number = 1; number < NSIG; number++) {
            signal(number, SIG_DFL);
        }
        afterwards();
    }
    CASE("wait") {
        sigset_t all;
        struct timespec moment = {0, 1000000};
        sigfillset(&all);
        sigprocmask(SIG_BLOCK, &all, NULL);
        afterwards();
        REQUIRE(sigtimedwait(&all, NULL, &moment) == -1 && errno == EAGAIN);
    }
    CASE("roomy") {
        struct sigaction action = {.sa_handler = roomy_handler, .sa_flags = SA_ONSTACK};
        sigaction(SIGUSR1, &action, NULL);
        raise(SIGUSR1);
        afterwards();
    }
    CASE("small-stack") {
        static char memory[2048];
        stack_t stack = {.ss_sp = memory, .ss_size = sizeof(memory)};
        sigaltstack(&stack, NULL);
        afterwards();
    }
    CASE("poll") {
        for (int i = 0; i < 200; i++) {
            burn(0.001);
            REQUIRE(poll(NULL, 0, 1) == 0);
        }
        afterwards();
    }
    return 0;
}
