/* Gives every signal its default action as an init program does, works, and prints its first
 * argument. Its status is the number of its arguments. */
#include <sys/syscall.h>

#define QUOTED(text) #text
#define TEXT_OF(macro) QUOTED(macro)

enum { CALLS = 200000, LAST_SIGNAL = 64, SPINS = 30000000 };

/* The entry point passes the stack pointer to run(). */
#ifdef __x86_64__
#define CALL_RUN "mov %rsp, %rdi; call run"

static inline long system_call(long number, long a, long b, long c, long d) {
    register long r10 __asm__("r10") = d;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(a), "S"(b), "d"(c), "r"(r10)
                     : "rcx", "r11", "memory");
    return number;
}
#else
#define CALL_RUN "mov x0, sp; bl run"

static inline long system_call(long number, long a, long b, long c, long d) {
    register long x8 __asm__("x8") = number;
    register long x0 __asm__("x0") = a;
    register long x1 __asm__("x1") = b;
    register long x2 __asm__("x2") = c;
    register long x3 __asm__("x3") = d;
    __asm__ volatile("svc 0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2), "r"(x3) : "memory");
    return x0;
}
#endif

__asm__(".text; .globl " TEXT_OF(ENTRY) "; " TEXT_OF(ENTRY) ": " CALL_RUN);

static volatile long sum;

__attribute__((noinline)) void step(int value) {
    sum += value;
}

__attribute__((used)) void run(long *stack) {
#ifdef RUNS_CONSTRUCTORS
    extern void (*__init_array_start[])(void), (*__init_array_end[])(void);
    for (void (**constructor)(void) = __init_array_start; constructor < __init_array_end;
         constructor++) {
        (*constructor)();
    }
#endif
    static const long default_action[4];
    for (int number = 1; number <= LAST_SIGNAL; number++) {
        system_call(SYS_rt_sigaction, number, (long)default_action, 0, LAST_SIGNAL / 8);
    }
    for (int i = 0; i < CALLS; i++) {
        step(i);
    }
    for (int i = 0; i < SPINS; i++) { /* for several ticks, each of which could take a sample */
        sum++;
    }
    system_call(SYS_write, 1, stack[2], sizeof("word") - 1, 0);
    system_call(SYS_exit_group, stack[0] - 1, 0, 0, 0);
}
