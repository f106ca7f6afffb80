/* Knows the frame that the kernel makes for a signal on x86-64, so that handlers.c can move that
 * frame to another stack and enter the program's handler there. */
#include "functions.h"

enum {
    RED_ZONE = 128, /* bytes below the stack pointer, which a signal's frame must leave alone */
    SIGNAL_FRAME_ALIGNMENT = 64,
    CONTEXT_VECTOR_STATE = 224, /* where a ucontext points to the saved vector registers */
};

/* Returns where the kernel's frame for a signal starts, which is at the handler's return
 * address. */
static char *signal_frame_of(siginfo_t *info, void *context) {
    (void)info;
    return (char *)context - sizeof(uintptr_t);
}

/* Mends the one pointer in a signal's frame that was copied `distance` bytes away. */
static void signal_frame_moved(char *context, uintptr_t distance) {
    uintptr_t *vector_state = (uintptr_t *)(context + CONTEXT_VECTOR_STATE);
    *vector_state += *vector_state ? distance : 0;
}

/* Enters a handler as the kernel would have, on the frame of `info` and `context`. It must be
 * inlined in the function that the kernel entered, so that no call is left unreturned. `stack`
 * becomes the signal stack, unless it is null. */
__attribute__((always_inline)) static inline void
enter_handler(void (*handler)(int, siginfo_t *, void *), int number, siginfo_t *info, void *context,
              SignalMask mask, uintptr_t distance, const stack_t *stack) {
    register uintptr_t r8 __asm__("r8") = (uintptr_t)handler;
    register uintptr_t r9 __asm__("r9") = (uintptr_t)number;
    register uintptr_t r12 __asm__("r12") = (uintptr_t)info + distance;
    register uintptr_t r13 __asm__("r13") = (uintptr_t)context + distance;
    /* Go to the moved frame, set the signal stack if there is one, set the mask, and jump. */
    __asm__ volatile("lea -8(%%r13), %%rsp\n"
                     "push %%rdx\n"
                     "test %%rdi, %%rdi\n"
                     "jz 1f\n"
                     "xor %%esi, %%esi\n"
                     "mov %[set_stack], %%eax\n"
                     "syscall\n"
                     "1: mov %[set_mask], %%eax\n"
                     "mov %[set], %%edi\n"
                     "mov %%rsp, %%rsi\n"
                     "xor %%edx, %%edx\n"
                     "mov $8, %%r10d\n"
                     "syscall\n"
                     "pop %%rax\n"
                     "mov %%r9d, %%edi\n"
                     "mov %%r12, %%rsi\n"
                     "mov %%r13, %%rdx\n"
                     "xor %%eax, %%eax\n"
                     "jmp *%%r8\n"
                     :
                     : "D"(stack), "d"(mask), [set] "i"(SIG_SETMASK),
                       [set_stack] "i"(SYS_sigaltstack), [set_mask] "i"(SYS_rt_sigprocmask),
                       "r"(r8), "r"(r9), "r"(r12), "r"(r13)
                     : "memory");
    __builtin_unreachable();
}

/* Sets the signal stack from inside a handler. The kernel refuses to change a signal stack that is
 * in use, so the stack pointer is `sp` meanwhile. */
static void set_signal_stack_from(const stack_t *stack, uintptr_t sp) {
    long call = SYS_sigaltstack;
    __asm__ volatile("xchg %%rsp, %%rdx\n"
                     "syscall\n"
                     "xchg %%rsp, %%rdx\n"
                     : "+a"(call)
                     : "D"(stack), "S"(0L), "d"(sp)
                     : "rcx", "r11", "memory");
}
