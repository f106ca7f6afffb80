/* Is particular about its memory, its stacks and its signals. */
#include <sys/mman.h>
#include <ucontext.h>

#include "work.h"

enum { STACK_SIZE = 64 * 1024, SMALL_SIGNAL_STACK = 6 * 1024, PAINT = 0x5c, PAGE = 4096 };

static unsigned char static_stack[STACK_SIZE] __attribute__((aligned(16)));

/* Stacks grow down, so this counts from the deepest byte that was changed. */
static size_t bytes_used(const volatile unsigned char *stack) {
    size_t unused = 0;
    while (unused < STACK_SIZE && stack[unused] == PAINT) {
        unused++;
    }
    return STACK_SIZE - unused;
}

static void map_over_low_addresses(void) {
    char *start = (char *)(64L << 10), *end = (char *)(2L << 30);
    int flags = MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
    REQUIRE(mmap(start, end - start, PROT_NONE, flags, -1, 0) == start);
}

static void *heat_in_thread(void *unused) {
    heat();
    return unused;
}

/* It calls nothing in libc, whose deep frames would hide what the hooks use. */
KEEP void in_fibre(void) {
    call_fresh_functions();
    heat();
    spin(LONG_SPIN);
    BARRIER();
}

static void print_fibre_depth(unsigned char *stack) {
    static ucontext_t caller, fibre;
    memset(stack, PAINT, STACK_SIZE);
    getcontext(&fibre);
    fibre.uc_stack.ss_sp = stack;
    fibre.uc_stack.ss_size = STACK_SIZE;
    fibre.uc_link = &caller;
    makecontext(&fibre, in_fibre, 0);
    REQUIRE(swapcontext(&caller, &fibre) == 0);
    printf("%zu\n", bytes_used(stack));
}

static void set_signal_stack(void *start, size_t size) {
    REQUIRE(sigaltstack(&(stack_t){.ss_sp = start, .ss_size = size}, NULL) == 0);
}

static sigjmp_buf after_signal;

/* Returns by a jump, but only if it runs on the program's own signal stack. */
static void on_own_stack(int number) {
    unsigned char *here = __builtin_frame_address(0);
    stack_t current;
    REQUIRE(static_stack < here && here < static_stack + STACK_SIZE);
    REQUIRE(sigaltstack(NULL, &current) == 0);
    REQUIRE(current.ss_sp == static_stack && current.ss_flags == SS_ONSTACK);
    tiny();
    siglongjmp(after_signal, 1);
}

static void handle_on_own_stack(int number) {
    struct sigaction action = {.sa_handler = on_own_stack, .sa_flags = SA_ONSTACK};
    REQUIRE(sigaction(number, &action, NULL) == 0);
}

/* The stack stays enabled while its memory holds other data, as after free() and malloc(). */
static void reuse_signal_stack(void) {
    set_signal_stack(static_stack, STACK_SIZE);
    memset(static_stack, PAINT, STACK_SIZE);
    heat();
    spin(LONG_SPIN);
    printf("%zu bytes changed\n", bytes_used(static_stack));
}

KEEP void descend(long depth) {
    volatile char frame[1024];
    frame[0] = 0;
    if (depth >= 0) {
        descend(depth + 1 + frame[0]);
    }
    BARRIER();
}

static void catch_signal_and_overflow(void) {
    set_signal_stack(static_stack, STACK_SIZE);
    handle_on_own_stack(SIGUSR1);
    handle_on_own_stack(SIGSEGV);
    if (sigsetjmp(after_signal, 1) == 0) {
        raise(SIGUSR1);
        exit(1);
    }
    if (sigsetjmp(after_signal, 1) == 0) {
        descend(0);
        exit(1);
    }
}

static void do_nothing(int number) {
}

static const char *name_of(sighandler_t handler) {
    if (handler == SIG_DFL) {
        return "default";
    }
    if (handler == SIG_IGN) {
        return "ignored";
    }
    if (handler == SIG_ERR) {
        return "error";
    }
    return handler == do_nothing ? "ours" : "foreign";
}

static void print_set(const sigset_t *set) {
    for (int number = 1; number < NSIG; number++) {
        putchar('0' + (sigismember(set, number) == 1));
    }
    putchar('\n');
}

static void print_action(int number) {
    struct sigaction action = {0};
    int result = sigaction(number, NULL, &action);
    printf("signal %d: %d %s %x ", number, result, name_of(action.sa_handler), action.sa_flags);
    print_set(&action.sa_mask);
}

static void print_actions(void) {
    for (int number = 1; number < NSIG; number++) {
        struct sigaction action = {.sa_handler = do_nothing, .sa_flags = SA_NODEFER};
        print_action(number);
        for (int turn = 0; turn < 2; turn++) {
            sigaddset(&action.sa_mask, turn ? SIGBUS : SIGUSR2);
            sigaction(number, &action, NULL);
            print_action(number);
            action.sa_flags = SA_ONSTACK | SA_RESETHAND;
        }
        puts(name_of(signal(number, SIG_IGN)));
        puts(name_of(signal(number, SIG_DFL)));
        print_action(number);
    }
}

static void print_masks(void) {
    sigset_t all, first, blocked;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &first);
    sigprocmask(SIG_SETMASK, &first, &blocked);
    print_set(&first);
    print_set(&blocked);
}

static void print_signal_stack(void) {
    stack_t current;
    REQUIRE(sigaltstack(NULL, &current) == 0);
    printf("stack: %d %d %zu %x\n", current.ss_sp == NULL, current.ss_sp == static_stack,
           current.ss_size, current.ss_flags);
}

static void *print_thread_settings(void *unused) {
    print_masks();
    print_signal_stack();
    set_signal_stack(static_stack, STACK_SIZE);
    print_signal_stack();
    /* Some processors need more, and then the kernel refuses it. */
    stack_t small = {.ss_sp = static_stack, .ss_size = SMALL_SIGNAL_STACK};
    printf("%d\n", sigaltstack(&small, NULL));
    print_signal_stack();
    REQUIRE(sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL) == 0);
    print_signal_stack();
    return unused;
}

static void print_signal_settings(void) {
    pthread_t thread;
    print_actions();
    print_thread_settings(NULL);
    REQUIRE(pthread_create(&thread, NULL, print_thread_settings, NULL) == 0);
    pthread_join(thread, NULL);
}

/* Returns a page of an empty file. */
static volatile char *map_missing_page(int protection) {
    return mmap(NULL, PAGE, protection, MAP_SHARED, memfd_create("empty", 0), 0);
}

int main(int argc, char **argv) {
    EACH_STEP {
        CASE("lock") {
            REQUIRE(mlockall(MCL_CURRENT | MCL_FUTURE) == 0);
        }
        CASE("idle-threads") {
            start_idle_threads();
        }
        CASE("map-low") {
            map_over_low_addresses();
        }
        CASE("static-fibre") {
            print_fibre_depth(static_stack);
        }
        CASE("carved-fibre") {
            unsigned char stack[STACK_SIZE] __attribute__((aligned(16)));
            print_fibre_depth(stack);
        }
        CASE("handler") {
            handle_on_own_stack(SIGUSR1);
        }
        CASE("reuse-signal-stack") {
            reuse_signal_stack();
        }
        CASE("overflow") {
            catch_signal_and_overflow();
        }
        CASE("ask") {
            print_signal_settings();
        }
        CASE("segmentation-fault") {
            return *map_missing_page(PROT_NONE);
        }
        CASE("bus-error") {
            return *map_missing_page(PROT_READ);
        }
        CASE("send-segmentation-fault") {
            raise(SIGSEGV);
        }
        CASE("send-bus-error") {
            raise(SIGBUS);
        }
        CASE("heat") {
            heat();
        }
        CASE("thread") {
            pthread_t thread;
            REQUIRE(pthread_create(&thread, NULL, heat_in_thread, NULL) == 0);
            pthread_join(thread, NULL);
        }
        CASE("child") {
            pid_t child = fork();
            if (child == 0) {
                heat();
                exit(0);
            }
            await_child(child);
        }
        CASE("fresh") {
            call_fresh_functions();
        }
    }
    return 0;
}
