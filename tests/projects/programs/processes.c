#define _GNU_SOURCE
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
        child = syscall(SYS_fork);
    }
    CASE("vfork") {
        child = vfork();
        if (child == 0) {
            execl(argv[0], argv[0], "child", argv[2], NULL);
            _exit(1);
        }
    }
    CASE("exec") {
        execl(argv[0], argv[0], "child", argv[2], NULL);
    }
    if (child == 0) {
        in_child(times);
        _exit(0);
    }
    await(child);
    return 0;
}
