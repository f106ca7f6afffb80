/* Writes detours on x86-64, for redirects.c. A detour moves the first instructions of a function
 * elsewhere, and puts a jump to one of the runtime's stubs in their place. */
#include "functions.h"

/* A detour is a far jump to the stub, a landing pad, the moved instructions and a jump back. */
enum { DETOUR_SIZE = 48, FAR_JUMP_SIZE = 14, LONGEST_MOVED = 20 };

/* The values of a ModRM byte's `mod` and `r/m` fields that change an instruction's length. */
enum { MOD_NO_DISPLACEMENT, MOD_BYTE_DISPLACEMENT, MOD_WORD_DISPLACEMENT, MOD_REGISTER };
enum { BASE_IN_SIB = 4, BASE_IS_DISPLACEMENT = 5 };

/* Go's runtime.exit: mov $SYS_exit_group, %eax; syscall */
static const uint8_t GO_EXIT[] = {0xb8, 0xe7, 0, 0, 0, 0x0f, 0x05};

/* What must be known about an instruction to move it. */
typedef struct {
    size_t size;        /* 0 if it cannot be moved */
    size_t distance_at; /* the offset of four bytes that are relative to its end, or 0 */
} Instruction;

static bool is_one_of(uint8_t byte, const uint8_t *bytes, size_t count) {
    while (count > 0 && bytes[count - 1] != byte) {
        count--;
    }
    return count;
}

/* Returns the size of the displacement that a ModRM byte, and its SIB byte if any, call for. */
static size_t displacement_size(uint8_t mode, uint8_t base) {
    if (mode == MOD_BYTE_DISPLACEMENT) {
        return 1;
    }
    if (mode == MOD_WORD_DISPLACEMENT ||
        (mode == MOD_NO_DISPLACEMENT && base == BASE_IS_DISPLACEMENT)) {
        return 4;
    }
    return 0;
}

/* Decodes one of the instructions with which functions begin. It refuses all others, such as a
 * breakpoint. */
static Instruction decode(const uint8_t *code) {
    /* These have a ModRM byte: forms of add, or, and, sub, xor, cmp, movsxd, test, mov and lea. */
    static const uint8_t plain[] = {0x01, 0x03, 0x09, 0x21, 0x29, 0x31, 0x33,
                                    0x39, 0x3b, 0x63, 0x85, 0x89, 0x8b, 0x8d};
    /* These have a constant too, of one byte or of four. */
    static const uint8_t with_byte[] = {0x80, 0x83, 0xc1};
    static const uint8_t with_word[] = {0x81, 0xc7};
    const uint8_t prefix_fs = 0x64, rex = 0x40, rex_wide = 0x48, push = 0x50, move_constant = 0xb8;

    size_t at = *code == prefix_fs ? 1 : 0;
    bool is_wide = (code[at] & 0xf8) == rex_wide;
    if ((code[at] & 0xf0) == rex) {
        at++;
    }
    uint8_t opcode = code[at++];
    /* These two have a register's number in their low three bits. */
    if ((opcode & 0xf8) == push) {
        return (Instruction){at, 0};
    }
    if ((opcode & 0xf8) == move_constant) {
        return (Instruction){at + (is_wide ? 8 : 4), 0};
    }
    if (opcode == OPCODE_CALL || opcode == OPCODE_JUMP) {
        return (Instruction){at + 4, at};
    }

    size_t constant = 0;
    if (is_one_of(opcode, with_byte, sizeof(with_byte))) {
        constant = 1;
    } else if (is_one_of(opcode, with_word, sizeof(with_word))) {
        constant = 4;
    } else if (!is_one_of(opcode, plain, sizeof(plain))) {
        return (Instruction){0, 0};
    }
    uint8_t mode = code[at] >> 6;
    uint8_t base = code[at] & 7;
    at++;
    bool is_relative = mode == MOD_NO_DISPLACEMENT && base == BASE_IS_DISPLACEMENT;
    if (mode != MOD_REGISTER && base == BASE_IN_SIB) {
        base = code[at++] & 7;
    }
    return (Instruction){at + displacement_size(mode, base) + constant, is_relative ? at : 0};
}

/* Returns whether code at `from` can jump to `to`, and be moved there. */
static bool is_near(uintptr_t from, uintptr_t to) {
    const uintptr_t reach = 1 << 30; /* which leaves room for what moved code refers to */
    return to - from + reach < 2 * reach;
}

/* Writes a five-byte jump to `target`. */
static void write_jump(uint8_t *code, uintptr_t target) {
    *(Unaligned32 *)(code + 1) = (int32_t)(target - ((uintptr_t)code + CALL_SIZE));
    code[0] = OPCODE_JUMP;
}

/* Returns a function's first instruction after its endbr64, which must stay where it is. */
static uint8_t *after_landing_pad(uintptr_t function) {
    bool has_one = same_bytes((void *)function, LANDING_PAD, sizeof(LANDING_PAD));
    return (uint8_t *)function + (has_one ? sizeof(LANDING_PAD) : 0);
}

/* Fills `detour` with a jump to `stub`, and with a copy of the function's start that goes on in the
 * function. Returns that copy, through which the original can be called, or 0 if the start cannot
 * move. */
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

/* Makes the function jump to its detour. No other thread may exist. */
static void detour_connect(uint8_t *detour, uintptr_t function) {
    write_jump(after_landing_pad(function), (uintptr_t)detour);
}
