/* Takes for itself, or destroys, something that the runtime relies on. */
#include <aio.h>
#include <fcntl.h>
#include <glob.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "filters.h"
#include "work.h"

enum { LAST_SIGNAL = 64, PAGE = 4096, STRAY_FAULT = 9, PATIENCE_SECONDS = 30 };

static void empty_profiles(void) {
    char pattern[4096];
    glob_t found = {0};
    snprintf(pattern, sizeof(pattern), "%s/*/*", getenv("INSTRUMENT_OUTPUT"));
    glob(pattern, 0, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        REQUIRE(truncate(found.gl_pathv[i], 0) == 0);
    }
}

static atomic_long rounds;

static void *work_with_signals_blocked(void *unused) {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    for (;; rounds++) {
        work(HOT);
    }
    return unused;
}

/* Returns when the other thread has done a whole round since this call. */
static void await_round(void) {
    for (long target = rounds + 2; rounds < target;) {
        usleep(1000);
    }
}

static sigjmp_buf after_fault;
static volatile char *missing_page;

static void on_bus_error(int number, siginfo_t *info, void *context) {
    if (info->si_addr != missing_page) {
        _exit(STRAY_FAULT);
    }
    siglongjmp(after_fault, 1);
}

static void survive_bus_error(void) {
    missing_page = mmap(NULL, PAGE, PROT_READ, MAP_SHARED, memfd_create("empty", 0), 0);
    if (sigsetjmp(after_fault, 1) == 0) {
        exit(*missing_page + 1);
    }
}

static void allow_only_write_and_exit(void) {
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit_group, 1, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_write, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
    };
    apply_filter(rules, COUNT_OF(rules));
}

/* libc's sigaction() would refuse the signals that libc keeps for itself. */
static void reset_all_signals(void) {
    const long kernel_default[4] = {0};
    for (long number = 1; number <= LAST_SIGNAL; number++) {
        syscall(SYS_rt_sigaction, number, kernel_default, NULL, LAST_SIGNAL / 8);
    }
}

/* libc starts a thread for this without calling pthread_create() through its symbol. */
static void read_asynchronously(void) {
    char byte;
    struct aiocb request = {
        .aio_fildes = open("/dev/zero", O_RDONLY), .aio_buf = &byte, .aio_nbytes = 1};
    const struct aiocb *requests[] = {&request};
    REQUIRE(aio_read(&request) == 0);
    REQUIRE(aio_suspend(requests, 1, NULL) == 0 && aio_return(&request) == 1);
}

KEEP void afterwards(void) {
    burn(0.08);
}

#ifdef __x86_64__
#include <asm/prctl.h>

int arch_prctl(int code, void *address);

static char segment[PAGE];

static void require_segment_untouched(void) {
    static const char zeros[PAGE];
    char *base = NULL;
    REQUIRE(syscall(SYS_arch_prctl, ARCH_GET_GS, &base) == 0 && base == segment);
    REQUIRE(memcmp(segment, zeros, PAGE) == 0);
}
#endif

int main(int argc, char **argv) {
    alarm(PATIENCE_SECONDS); /* QEMU may repeat a fault for ever, where the kernel would kill */
    EACH_STEP {
        CASE("empty") {
            empty_profiles();
        }
        CASE("empty-from-outside") {
            REQUIRE(system("find \"$INSTRUMENT_OUTPUT\" -type f -exec truncate -s 0 {} +") == 0);
        }
        CASE("masked-thread") {
            pthread_t thread;
            REQUIRE(pthread_create(&thread, NULL, work_with_signals_blocked, NULL) == 0);
        }
        CASE("await-round") {
            await_round();
        }
        CASE("bus-handler") {
            struct sigaction action = {.sa_sigaction = on_bus_error, .sa_flags = SA_SIGINFO};
            REQUIRE(sigaction(SIGBUS, &action, NULL) == 0);
        }
        CASE("bus-error") {
            survive_bus_error();
        }
#ifdef __x86_64__
        CASE("gs-by-syscall") {
            REQUIRE(syscall(SYS_arch_prctl, ARCH_SET_GS, segment) == 0);
        }
        CASE("gs-by-function") {
            REQUIRE(arch_prctl(ARCH_SET_GS, segment) == 0);
        }
        CASE("gs-by-instruction") {
            __asm__ volatile("wrgsbase %0" : : "r"(segment) : "memory");
        }
        CASE("check-gs") {
            require_segment_untouched();
        }
        CASE("tsc-off") {
            REQUIRE(prctl(PR_SET_TSC, PR_TSC_SIGSEGV) == 0);
        }
#endif
        CASE("sandbox") {
            allow_only_write_and_exit();
        }
        CASE("reset-signals") {
            reset_all_signals();
        }
        CASE("aio") {
            read_asynchronously();
        }
        CASE("heat") {
            heat();
        }
        CASE("go-on") { /* demoted calls, first calls and samples, without a system call */
            heat();
            call_fresh_functions();
            spin(LONG_SPIN / 5);
        }
        CASE("afterwards") {
            afterwards();
        }
    }
    REQUIRE(write(STDOUT_FILENO, "served\n", 7) == 7);
    return 0;
}
