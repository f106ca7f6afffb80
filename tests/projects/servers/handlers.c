/* Has signal handlers that are particular about where they run and how they end. */
#include <ucontext.h>

#include "work.h"

enum { FIBRE_SIZE = 1024 * 1024, ROOMY = 256 * 1024 };

static sigjmp_buf after_signal;

static void handle(int number, void (*handler)(int), int flags) {
    struct sigaction action = {.sa_handler = handler, .sa_flags = flags};
    REQUIRE(sigaction(number, &action, NULL) == 0);
}

static void jump_back(int number) {
    siglongjmp(after_signal, 1);
}

/* The jump restores no mask. */
KEEP void raise_and_jump_back(void) {
    handle(SIGUSR1, jump_back, SA_ONSTACK | SA_NODEFER);
    if (sigsetjmp(after_signal, 0) == 0) {
        raise(SIGUSR1);
        exit(1);
    }
}

/* libc signals every thread for this, and waits for them all. */
static void *set_group(void *unused) {
    REQUIRE(setgid(getgid()) == 0);
    return unused;
}

/* The stack lies above the code that the signal interrupts. A fortified longjmp to a lower address
 * is allowed only from the kernel's signal stack. */
static void jump_down_from_signal_stack(size_t size) {
    unsigned char stack[size];
    pthread_t thread;
    REQUIRE(sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = size}, NULL) == 0);
    raise_and_jump_back();
    REQUIRE(pthread_create(&thread, NULL, set_group, NULL) == 0);
    pthread_join(thread, NULL);
    spin(2 * LONG_SPIN);
    memset(stack, 0, size);
    spin(LONG_SPIN);
    size_t changed = 0;
    for (size_t i = 0; i < size; i++) {
        changed += ((volatile unsigned char *)stack)[i] != 0;
    }
    printf("%zu bytes changed\n", changed);
}

static void use_much_stack(int number) {
    volatile char room[ROOMY];
    for (size_t i = 0; i < ROOMY; i++) {
        room[i] = (char)number;
    }
    printf("%d\n", room[0]);
}

static void raise_in_fibre(void) {
    raise(SIGUSR1);
}

/* The handler asks for a signal stack that the thread does not have. */
static void handle_in_fibre(void) {
    static ucontext_t caller, fibre;
    handle(SIGUSR1, use_much_stack, SA_ONSTACK);
    getcontext(&fibre);
    fibre.uc_stack = (stack_t){.ss_sp = malloc(FIBRE_SIZE), .ss_size = FIBRE_SIZE};
    fibre.uc_link = &caller;
    makecontext(&fibre, raise_in_fibre, 0);
    REQUIRE(swapcontext(&caller, &fibre) == 0);
}

static void block_all(int unused) {
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
}

static void print_whether_bus_errors_are_blocked(void) {
    sigset_t blocked;
    sigprocmask(SIG_BLOCK, NULL, &blocked);
    printf("%d\n", sigismember(&blocked, SIGBUS));
}

/* A SIGBUS that is sent while it is blocked waits. */
static void block_in_and_out_of_handlers(void) {
    sigset_t bus;
    int taken = 0;
    handle(SIGUSR1, block_all, 0);
    raise(SIGUSR1);
    print_whether_bus_errors_are_blocked();
    block_all(0);
    print_whether_bus_errors_are_blocked();
    raise(SIGBUS);
    sigemptyset(&bus);
    sigaddset(&bus, SIGBUS);
    REQUIRE(sigwait(&bus, &taken) == 0 && taken == SIGBUS);
}

int main(int argc, char **argv) {
    alarm(60); /* in place of a hang */
    EACH_STEP {
        CASE("jump-down") {
            jump_down_from_signal_stack(atol(STEP_VALUE()));
        }
        CASE("in-fibre") {
            handle_in_fibre();
        }
        CASE("block") {
            block_in_and_out_of_handlers();
        }
    }
    return 0;
}
