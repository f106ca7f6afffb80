/* Moves two things that were not made to be moved, on aarch64: the first instruction of a function,
 * for redirects.c, and a signal's frame, for handlers.c. */
#include "functions.h"

enum {
    DETOUR_SIZE = 6 * WORD,
    RED_ZONE = 0,
    SIGNAL_FRAME_ALIGNMENT = 16,
    CONTEXT_RECORDS = 464,
    EXTRA_RECORD = 0x45585401,
};

#define LOAD_AFTER_NEXT 0x58000050u /* ldr x16, . + 8 */
#define JUMP_BY_X16 0xd61f0200u
#define SIGN_RETURN_ADDRESS 0xd503233fu /* paciasp, which is a landing pad too */

/* Go's runtime.exit: mov x8, SYS_exit_group; svc 0 */
static const uint32_t GO_EXIT[] = {0xd2800bc8, 0xd4000001};

static bool is_near(uintptr_t from, uintptr_t to) {
    return reaches((const uint32_t *)from, (void (*)(void))to);
}

/* The instruction as it must be at `copy`, or 0 if it cannot go there. */
static uint32_t moved_instruction(const uint32_t *code, const uint32_t *copy) {
    const uint32_t address_mask = 0x9f000000, page_address = 0x90000000, near_address = 0x10000000;
    const uint32_t load_mask = 0x3b000000, load_literal = 0x18000000;
    const uint32_t group_mask = 0x1c000000, branch_or_system = 0x14000000;
    const uint32_t hint_mask = 0xfffff01f, register_mask = 0x1f;
    const uint32_t read_mask = 0xfff00000, read_system_register = 0xd5300000;
    uint32_t word = *code;
    if ((word & address_mask) == page_address) {
        uint32_t pages = (word >> 5 & 0x7ffff) << 2 | (word >> 29 & 3);
        pages += (uint32_t)((uintptr_t)code / SMALLEST_PAGE - (uintptr_t)copy / SMALLEST_PAGE);
        return page_address | (pages & 3) << 29 | (pages >> 2 & 0x7ffff) << 5 |
               (word & register_mask);
    }
    if (jump_target(code)) {
        return branch(JUMP, copy, (uintptr_t)jump_target(code));
    }
    bool is_plain = (word & hint_mask) == NOP || (word & read_mask) == read_system_register;
    bool depends_on_place = (word & address_mask) == near_address ||
                            (word & load_mask) == load_literal ||
                            ((word & group_mask) == branch_or_system && !is_plain);
    return depends_on_place ? 0 : word;
}

/* Changing libc's pages would end their branch target identification. */
static bool is_guarded(uintptr_t function) {
    const int bti_bit = 17;
    uint32_t first = *(const uint32_t *)function;
    return (first == LANDING_PAD || first == SIGN_RETURN_ADDRESS) &&
           (auxiliary_value(AT_HWCAP2) >> bti_bit & 1) && !within(IMAGE.object->code, function);
}

/* Fills `detour` with a jump to `stub`, and a copy of the function's start that goes on in the
 * function. Returns that copy, or 0. */
static uintptr_t detour_prepare(uint8_t *detour, uintptr_t function, uintptr_t stub) {
    uint32_t *code = (uint32_t *)detour, *copy = code + 4;
    if (!is_near(function, (uintptr_t)detour) || is_guarded(function)) {
        return 0;
    }
    code[0] = LOAD_AFTER_NEXT;
    code[1] = JUMP_BY_X16;
    memcpy(code + 2, &stub, sizeof(stub));
    copy[0] = moved_instruction((const uint32_t *)function, copy);
    copy[1] = branch(JUMP, copy + 1, function + WORD);
    return copy[0] ? (uintptr_t)copy : 0;
}

/* No other thread may exist. */
static void detour_connect(uint8_t *detour, uintptr_t function) {
    replace_by_jump((uint32_t *)function, (const uint32_t *)detour);
}

/* Where the kernel's frame for a signal starts. */
static char *signal_frame_of(siginfo_t *info, void *context) {
    (void)context;
    return (char *)info;
}

/* Mends the pointers in a frame that was copied `distance` bytes away. Only the record that leads
 * to further records has one. */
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

/* The kernel refuses to change a signal stack that is in use, so this stands at `sp` meanwhile. */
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
