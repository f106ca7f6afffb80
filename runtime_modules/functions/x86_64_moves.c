/* Moves two things that were not made to be moved, on x86-64: the first instructions of a function,
 * for redirects.c, and a signal's frame, for handlers.c. */
#include "functions.h"

enum {
    DETOUR_SIZE = 48,
    FAR_JUMP_SIZE = 14,
    LONGEST_MOVED = 20,
    RED_ZONE = 128,
    SIGNAL_FRAME_ALIGNMENT = 64,
    CONTEXT_VECTOR_STATE = 224,
};

/* Go's runtime.exit: mov $SYS_exit_group, %eax; syscall */
static const uint8_t GO_EXIT[] = {0xb8, 0xe7, 0, 0, 0, 0x0f, 0x05};

typedef struct {
    size_t size;        /* 0: it is not one that can be moved */
    size_t distance_at; /* of four bytes that are relative to its end, or 0 */
} Instruction;

static bool is_one_of(uint8_t byte, const uint8_t *bytes, size_t count) {
    while (count > 0 && bytes[count - 1] != byte) {
        count--;
    }
    return count;
}

/* Knows the instructions that begin functions, and refuses the rest, such as a breakpoint. */
static Instruction decode(const uint8_t *code) {
    static const uint8_t plain[] = {0x01, 0x03, 0x09, 0x21, 0x29, 0x31, 0x33,
                                    0x39, 0x3b, 0x63, 0x85, 0x89, 0x8b, 0x8d};
    static const uint8_t with_byte[] = {0x80, 0x83, 0xc1}, with_word[] = {0x81, 0xc7};
    const uint8_t prefix_fs = 0x64, rex = 0x40, rex_wide = 0x48, push = 0x50, move_constant = 0xb8;
    size_t at = *code == prefix_fs;
    bool is_wide = (code[at] & 0xf8) == rex_wide;
    at += (code[at] & 0xf0) == rex;
    uint8_t opcode = code[at++];
    if ((opcode & 0xf8) == push) {
        return (Instruction){at, 0};
    }
    if ((opcode & 0xf8) == move_constant) {
        return (Instruction){at + (is_wide ? 8 : 4), 0};
    }
    if (opcode == OPCODE_CALL || opcode == OPCODE_JUMP) {
        return (Instruction){at + 4, at};
    }
    size_t constant = is_one_of(opcode, with_byte, sizeof(with_byte))   ? 1
                      : is_one_of(opcode, with_word, sizeof(with_word)) ? 4
                                                                        : 0;
    if (!constant && !is_one_of(opcode, plain, sizeof(plain))) {
        return (Instruction){0, 0};
    }
    /* The ModRM byte, and the SIB byte and the displacement that it calls for. */
    uint8_t mode = code[at] >> 6, base = code[at] & 7;
    at++;
    bool is_relative = mode == 0 && base == 5;
    if (mode != 3 && base == 4) {
        base = code[at++] & 7;
    }
    size_t displacement = mode == 1 ? 1 : mode == 2 || (mode == 0 && base == 5) ? 4 : 0;
    return (Instruction){at + displacement + constant, is_relative ? at : 0};
}

static bool is_near(uintptr_t from, uintptr_t to) {
    const uintptr_t reach = 1 << 30; /* which leaves room for what moved code refers to */
    return to - from + reach < 2 * reach;
}

static void write_jump(uint8_t *code, uintptr_t target) {
    *(Unaligned32 *)(code + 1) = (int32_t)(target - ((uintptr_t)code + CALL_SIZE));
    code[0] = OPCODE_JUMP;
}

static uint8_t *after_landing_pad(uintptr_t function) {
    bool has_one = same_bytes((void *)function, LANDING_PAD, sizeof(LANDING_PAD));
    return (uint8_t *)function + (has_one ? sizeof(LANDING_PAD) : 0);
}

/* Fills `detour` with a jump to `stub`, and a copy of the function's start that goes on in the
 * function. Returns that copy, or 0. */
static uintptr_t detour_prepare(uint8_t *detour, uintptr_t function, uintptr_t stub) {
    static const uint8_t jump_to_next_word[] = {0xff, 0x25, 0, 0, 0, 0};
    _Static_assert(FAR_JUMP_SIZE + sizeof(LANDING_PAD) + LONGEST_MOVED + CALL_SIZE <= DETOUR_SIZE,
                   "a detour fits");
    const uint8_t *start = after_landing_pad(function);
    uint8_t *copy = detour + FAR_JUMP_SIZE + sizeof(LANDING_PAD);
    size_t moved = 0;
    while (moved < CALL_SIZE) {
        Instruction instruction = decode(start + moved);
        if (!instruction.size || !is_near(function, (uintptr_t)detour)) {
            return 0;
        }
        memcpy(copy + moved, start + moved, instruction.size);
        if (instruction.distance_at) {
            *(Unaligned32 *)(copy + moved + instruction.distance_at) += (int32_t)(start - copy);
        }
        moved += instruction.size;
    }
    write_jump(copy + moved, (uintptr_t)start + moved);
    memcpy(detour, jump_to_next_word, sizeof(jump_to_next_word));
    memcpy(detour + sizeof(jump_to_next_word), &stub, sizeof(stub));
    return (uintptr_t)memcpy(detour + FAR_JUMP_SIZE, LANDING_PAD, sizeof(LANDING_PAD));
}

/* No other thread may exist. */
static void detour_connect(uint8_t *detour, uintptr_t function) {
    write_jump(after_landing_pad(function), (uintptr_t)detour);
}

/* Where the kernel's frame for a signal starts: at the handler's return address. */
static char *signal_frame_of(siginfo_t *info, void *context) {
    (void)info;
    return (char *)context - sizeof(uintptr_t);
}

/* Mends the pointers in a frame that was copied `distance` bytes away. */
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

/* The kernel refuses to change a signal stack that is in use, so this stands at `sp` meanwhile. */
static void set_signal_stack_from(const stack_t *stack, uintptr_t sp) {
    long call = SYS_sigaltstack;
    __asm__ volatile("xchg %%rsp, %%rdx\n"
                     "syscall\n"
                     "xchg %%rsp, %%rdx\n"
                     : "+a"(call)
                     : "D"(stack), "S"(0L), "d"(sp)
                     : "rcx", "r11", "memory");
}
