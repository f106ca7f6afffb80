/* filtered NUMBER ERROR [again]: goes on working after seccomp has begun to refuse a system call.
 * With `again` it starts anew under the filter. The error 0 kills instead, and the number -1 stands
 * for strict mode. */
#define _GNU_SOURCE
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "cases.h"

KEEP void tiny(void) {
    BARRIER();
}

KEEP void *work(void *unused) {
    for (int i = 0; i < HOT; i++) {
        tiny();
    }
    return unused;
}

static void refuse(unsigned number, unsigned error) {
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, error ? SECCOMP_RET_ERRNO | error : SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {4, rules};
    REQUIRE(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    REQUIRE((number % 2 ? prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter)
                        : syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &filter)) == 0);
}

int main(int argc, char **argv) {
    pthread_t thread;
    int status = 0;
    CASE("-1") {
        REQUIRE(prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT) == 0);
        work(NULL);
        syscall(SYS_exit, 7);
    }
    if (argc > 2) {
        refuse(atoi(argv[1]), atoi(argv[2]));
    }
    if (argc > 3) {
        execl(argv[0], argv[0], NULL);
    }
    work(NULL);
    for (volatile int i = 0; i < 10000000; i++) { /* long enough for a sample */
    }
    if (pthread_create(&thread, NULL, work, NULL) == 0) {
        /* A join that waits needs futex, and would fail by chance where that is refused. */
        while (pthread_tryjoin_np(thread, NULL) != 0) {
        }
    }
    if (fork() == 0) {
        work(NULL);
        _exit(3);
    }
    wait(&status);
    printf("%d\n", status);
    return 0;
}
