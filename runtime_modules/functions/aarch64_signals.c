/* Knows the frame that the kernel makes for a signal on aarch64, so that handlers.c can move that
 * frame to another stack and enter the program's handler there. */
#include "functions.h"

enum {
    RED_ZONE = 0, /* aarch64 keeps nothing below the stack pointer */
    SIGNAL_FRAME_ALIGNMENT = 16,
    CONTEXT_RECORDS = 464,     /* where a ucontext's list of further register sets starts */
    EXTRA_RECORD = 0x45585401, /* the kernel's EXTRA_MAGIC */
};

/* Returns where the kernel's frame for a signal starts. */
static char *signal_frame_of(siginfo_t *info, void *context) {
    (void)context;
    return (char *)info;
}

/* Mends the one pointer in a signal's frame that was copied `distance` bytes away. It is in the
 * record that leads to further records, if there is such a record. */
static void signal_frame_moved(char *context, uintptr_t distance) {
    struct {
        uint32_t kind;
        uint32_t size;
        uintptr_t further;
    } *record = (void *)(context + CONTEXT_RECORDS);
    while (record->size && record->kind != EXTRA_RECORD) {
        record = (void *)((char *)record + record->size);
    }
    if (record->kind == EXTRA_RECORD) {
        record->further += distance;
    }
}

/* Enters a handler as the kernel would have, on the frame of `info` and `context`. It must be
 * inlined in the function that the kernel entered, whose frame record it passes on. `stack` becomes
 * the signal stack, unless it is null. */
__attribute__((always_inline)) static inline void
enter_handler(void (*handler)(int, siginfo_t *, void *), int number, siginfo_t *info, void *context,
              SignalMask mask, uintptr_t distance, const stack_t *stack) {
    uintptr_t frame_record = *(const uintptr_t *)__builtin_frame_address(0) + distance;
    uintptr_t return_address = strip_pointer_authentication((uintptr_t)__builtin_return_address(0));
    register uintptr_t x9 __asm__("x9") = frame_record;
    register uintptr_t x10 __asm__("x10") = return_address;
    register uintptr_t x11 __asm__("x11") = (uintptr_t)number;
    register uintptr_t x12 __asm__("x12") = (uintptr_t)info + distance;
    register uintptr_t x13 __asm__("x13") = (uintptr_t)context + distance;
    register uintptr_t x14 __asm__("x14") = mask;
    register uintptr_t x15 __asm__("x15") = (uintptr_t)stack;
    register uintptr_t x16 __asm__("x16") = (uintptr_t)handler;
    /* Go to the moved frame, set the signal stack if there is one, set the mask, and jump. */
    __asm__ volatile(
        "mov sp, x12\n"
        "str x14, [sp, -16]!\n"
        "cbz x15, 1f\n"
        "mov x0, x15\n"
        "mov x1, 0\n"
        "mov x8, %[set_stack]\n"
        "svc 0\n"
        "1: mov x0, %[set]\n"
        "mov x1, sp\n"
        "mov x2, 0\n"
        "mov x3, 8\n"
        "mov x8, %[call]\n"
        "svc 0\n"
        "add sp, sp, 16\n"
        "mov x0, x11\n"
        "mov x1, x12\n"
        "mov x2, x13\n"
        "mov x29, x9\n"
        "mov x30, x10\n"
        "br x16\n"
        :
        : [set] "i"(SIG_SETMASK), [call] "i"(SYS_rt_sigprocmask), [set_stack] "i"(SYS_sigaltstack),
          "r"(x15), "r"(x9), "r"(x10), "r"(x11), "r"(x12), "r"(x13), "r"(x14), "r"(x16)
        : "memory");
    __builtin_unreachable();
}

/* Sets the signal stack from inside a handler. The kernel refuses to change a signal stack that is
 * in use, so the stack pointer is `sp` meanwhile. */
static void set_signal_stack_from(const stack_t *stack, uintptr_t sp) {
    __asm__ volatile("mov x9, sp\n"
                     "mov sp, %[sp]\n"
                     "mov x0, %[stack]\n"
                     "mov x1, 0\n"
                     "mov x8, %[call]\n"
                     "svc 0\n"
                     "mov sp, x9\n"
                     :
                     : [stack] "r"(stack), [sp] "r"(sp), [call] "i"(SYS_sigaltstack)
                     : "x0", "x1", "x8", "x9", "memory");
}
