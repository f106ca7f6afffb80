/* Gives up its rights and its descriptors, and goes on working. */
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "filters.h"
#include "work.h"

enum { NOBODY = 65534, WORKERS = 3, FEW_DESCRIPTORS = 32, SMALL_FILE = 1024, TIMER_IDS = 16 };

static void lower_limit(int resource, rlim_t value) {
    REQUIRE(setrlimit(resource, &(struct rlimit){value, value}) == 0);
}

/* Only the workers return. */
static void fork_workers(void) {
    pid_t workers[WORKERS];
    for (int i = 0; i < WORKERS; i++) {
        workers[i] = fork();
        if (workers[i] == 0) {
            return;
        }
    }
    for (int i = 0; i < WORKERS; i++) {
        await_child(workers[i]);
    }
    exit(0);
}

static void forbid_system_call(unsigned number) {
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    apply_filter(rules, COUNT_OF(rules));
}

/* The kernel numbers a process's timers from zero. */
static int count_timers(void) {
    int count = 0;
    for (long id = 0; id < TIMER_IDS; id++) {
        count += syscall(SYS_timer_gettime, id, &(struct itimerspec){0}) == 0;
    }
    return count;
}

int main(int argc, char **argv) {
    EACH_STEP {
        CASE("setuid") {
            REQUIRE(setgid(NOBODY) == 0 && setuid(NOBODY) == 0);
        }
        CASE("chroot") {
            REQUIRE(chroot("jail") == 0 && chdir("/") == 0);
        }
        CASE("close-all") {
            closefrom(0);
        }
        CASE("use-all") {
            lower_limit(RLIMIT_NOFILE, FEW_DESCRIPTORS);
            while (open("/", O_RDONLY) >= 0) {
            }
        }
        CASE("limit-files") {
            lower_limit(RLIMIT_FSIZE, SMALL_FILE);
        }
        CASE("open-data") {
            close(STDERR_FILENO);
            REQUIRE(open("data", O_WRONLY | O_CREAT | O_TRUNC, 0600) == STDERR_FILENO);
        }
        CASE("write-data") {
            REQUIRE(write(STDERR_FILENO, "ours\n", 5) == 5);
        }
        CASE("workers") {
            fork_workers();
        }
        CASE("forbid") {
            forbid_system_call(atoi(STEP_VALUE()));
        }
        CASE("exec") {
            REQUIRE(execv(argv[2], argv + 2) == 0);
        }
#ifdef WITH_PLUGINS
        CASE("plugin") {
            void *plugin = dlopen(STEP_VALUE(), RTLD_NOW);
            REQUIRE(plugin);
            ((void (*)(void))dlsym(plugin, "run_plugin"))();
        }
#endif
        CASE("timers") {
            printf("%d timers\n", count_timers());
        }
        CASE("heat") {
            heat();
        }
        CASE("spin") {
            spin(LONG_SPIN / 10);
        }
        CASE("fresh") {
            call_fresh_functions();
        }
        CASE("paths") {
            call_along_many_paths();
        }
        CASE("print") {
            puts("served");
        }
    }
    return 0;
}
