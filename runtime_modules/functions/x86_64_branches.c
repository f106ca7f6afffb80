/* Reads where calls and tail calls go on x86-64, for tail_sites.c and tail_calls.c.
 * aarch64_branches.c defines the same names. */
#include "functions.h"

enum {
    LONGEST_STUB = 17,   /* bytes of an entry of the PLT that stub_slot() reads */
    TAIL_SITE_WORDS = 0, /* how many words a tail site pushes around the call of its hook */
    PREFIX_BOUND = 0xf2, /* older linkers put it before the jump in the PLT */
    PREFIX_NO_TRACK = 0x3e,
    CALL_BY_SLOT = 0x15, /* this and the next are the ModRM bytes for DISTANCE(%rip) */
    JUMP_BY_SLOT = 0x25,
    BY_SLOT_SIZE = 6,
    OPERATION_JUMP = 4,
    REX_BASE = 1, /* these bits add eight to the number of a register */
    REX_INDEX = 2,
    NO_INDEX = 4,
};

/* Returns the address that the four bytes before `end` give, as a distance from there. */
static uintptr_t relative_to(const uint8_t *end) {
    return (uintptr_t)end + (uintptr_t)(intptr_t)((const Unaligned32 *)end)[-1];
}

/* Returns the slot of the GOT through which the PLT's entry at `address` jumps. Returns 0 if the
 * code there is something else. is_in_linker_stub() describes the entries. */
static uintptr_t stub_slot(uintptr_t address) {
    static const uint8_t load_number[] = {0x41, 0xbb};
    const uint8_t *code = after_landing_pad(address);
    if (same_bytes(code, load_number, sizeof(load_number))) {
        code += sizeof(load_number) + sizeof(uint32_t);
    }
    code += *code == PREFIX_BOUND;
    bool is_stub = code[0] == OPCODE_INDIRECT && code[1] == JUMP_BY_SLOT;
    return is_stub ? relative_to(code + BY_SLOT_SIZE) : 0;
}

/* Returns where the call before a return address goes. The bytes may only look like such a call. */
static Branch call_before(uintptr_t return_address) {
    const uint8_t *end = (const uint8_t *)return_address;
    if (end[-CALL_SIZE] == OPCODE_CALL) {
        return (Branch){.target = relative_to(end)};
    }
    if (end[-BY_SLOT_SIZE] == OPCODE_INDIRECT && end[1 - BY_SLOT_SIZE] == CALL_BY_SLOT) {
        return (Branch){.slot = relative_to(end)};
    }
    return (Branch){0};
}

/* Returns where the call at `address` goes, if it may be a hook's. Returns 0 if not. It still knows
 * a call that exits_disconnect() has taken out. */
static uintptr_t hook_called_at(uintptr_t address) {
    const uint8_t *code = (const uint8_t *)address;
    return *code == OPCODE_CALL || *code == OPCODE_TEST_EAX ? relative_to(code + CALL_SIZE) : 0;
}

enum { HOOK_CALL_SIZE = CALL_SIZE };

/* Returns the jump that follows the call of the tail hook which ends at `site_end`. Returns 0 if
 * the function returns there. */
static uintptr_t tail_jump_after(uintptr_t site_end, Range function) {
    (void)function;
    const uint8_t *code = (const uint8_t *)site_end;
    if (*code == PREFIX_OF_NOP) {
        code += SLED_SIZE - CALL_SIZE; /* the rest of Clang's sled */
    }
    return *code == OPCODE_RET ? 0 : (uintptr_t)code;
}

/* Returns where the jump at `address` goes, if that does not depend on a register. */
static Branch jump_at(uintptr_t address) {
    const uint8_t *code = (const uint8_t *)address;
    Instruction jump = decode(code);
    const uint8_t *opcode = code + jump.opcode_at;
    if (*opcode == OPCODE_JUMP || *opcode == OPCODE_JUMP_SHORT) {
        return (Branch){.target = jump.target};
    }
    if (*opcode == OPCODE_INDIRECT && opcode[1] == JUMP_BY_SLOT) {
        return (Branch){.slot = relative_to(code + jump.size)};
    }
    return (Branch){0};
}

/* Gets the program's value of a register, from where the macro call_c_and_return has put it.
 * Returns false for the registers that a function must restore, which a tail call cannot use. */
static bool program_register(const uintptr_t *hook_stack, unsigned number, uintptr_t *value) {
    static const uint8_t words_below[16] = {2, 3, 4, 0, 0, 0, 5, 6, 7, 8, 9, 10};
    *value = *(hook_stack - words_below[number]);
    return words_below[number];
}

/* Returns the address that the operand at `modrm` names, or 0. */
static uintptr_t operand_address(const uint8_t *modrm, uint8_t rex, const uintptr_t *hook_stack) {
    const uint8_t *next = modrm + 1;
    uint8_t mode = *modrm >> 6;
    uint8_t base = *modrm & 7;
    uintptr_t address = 0;
    uintptr_t value;
    if (base == BASE_IN_SIB) {
        uint8_t sib = *next++;
        unsigned index = operation_in(sib) + (rex & REX_INDEX ? 8 : 0);
        base = sib & 7;
        if (index != NO_INDEX) {
            if (!program_register(hook_stack, index, &value)) {
                return 0;
            }
            address = value << (sib >> 6);
        }
    }
    if (mode != MOD_NO_DISPLACEMENT || base != BASE_IS_DISPLACEMENT) {
        if (!program_register(hook_stack, base + (rex & REX_BASE ? 8 : 0), &value)) {
            return 0;
        }
        address += value;
    }
    size_t size = displacement_size(mode, base);
    if (size) {
        address += (uintptr_t)(intptr_t)(size == 1 ? (int8_t)*next : *(const Unaligned32 *)next);
    }
    return address;
}

/* Returns where the jump at `address` is about to go by way of a register, or 0. */
static uintptr_t computed_target(uintptr_t address, const uintptr_t *hook_stack) {
    const uint8_t *code = (const uint8_t *)address;
    code += *code == PREFIX_NO_TRACK;
    uint8_t rex = (*code & 0xf0) == REX ? *code++ : 0;
    if (code[0] != OPCODE_INDIRECT || operation_in(code[1]) != OPERATION_JUMP ||
        code[1] == JUMP_BY_SLOT) {
        return 0;
    }
    if (code[1] >> 6 == MOD_REGISTER) {
        uintptr_t value;
        unsigned number = (code[1] & 7) + (rex & REX_BASE ? 8 : 0);
        return program_register(hook_stack, number, &value) ? value : 0;
    }
    /* The program is about to read this word. Through a null pointer, it should crash by itself. */
    uintptr_t slot = operand_address(code + 1, rex, hook_stack);
    return slot >= PAGE_BYTES ? *(const uintptr_t *)slot : 0;
}
