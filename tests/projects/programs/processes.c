#define _GNU_SOURCE
#include <signal.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "cases.h"

KEEP void work(void) {
    BARRIER();
}

KEEP void repeat(long times) {
    for (long i = 0; i < times; i++) {
        work();
    }
    BARRIER();
}

KEEP void in_child(long times) {
    repeat(times);
    BARRIER();
}

/* A macro, because the child of a vfork must call nothing of ours. */
#define RUN_CHILD()                                                                                \
    (getenv("EMULATOR") ? execl(getenv("EMULATOR"), "qemu", argv[0], "child", argv[2], NULL)       \
                        : execl(argv[0], argv[0], "child", argv[2], NULL))

static void await(pid_t child) {
    int status = 1;
    waitpid(child, &status, 0);
    REQUIRE(status == 0);
}

int main(int argc, char **argv) {
    long times = atol(argv[2]);
    pid_t child = -1;
    CASE("child") {
        in_child(times);
        return 0;
    }
    repeat(2 * times);
    CASE("fork") {
        child = fork();
    }
    CASE("bare-fork") {
        child = syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
    }
    CASE("vfork") {
        child = vfork();
        if (child == 0) {
            RUN_CHILD();
            _exit(1);
        }
    }
    CASE("exec") {
        RUN_CHILD();
    }
    if (child == 0) {
        in_child(times);
        _exit(0);
    }
    await(child);
    return 0;
}
