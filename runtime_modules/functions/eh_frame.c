/* Reads an object's unwind tables (.eh_frame), to learn how to get from an instruction to its
 * caller.
 *
 * Each function's entry (FDE) holds a small program of DWARF call frame instructions (CFI). Running
 * that program up to an address gives the canonical frame address (CFA) there, and says where
 * registers are saved. This interpreter follows only the stack pointer, the frame pointer and the
 * return address. A frame that needs more ends the stack walk. */
#include "functions.h"

/* CFA_REMEMBER_STATE may be nested this deep. */
enum { REMEMBERED_STATES = 4 };

/* The instructions: DWARF's DW_CFA_*. */
enum {
    CFA_PACKED = 0xc0, /* three instructions carry an operand in the other six bits */
    CFA_ADVANCE = 0x40,
    CFA_OFFSET = 0x80,
    CFA_RESTORE = 0xc0,
    CFA_NOP = 0x00,
    CFA_ADVANCE1 = 0x02,
    CFA_ADVANCE2 = 0x03,
    CFA_ADVANCE4 = 0x04,
    CFA_OFFSET_EXTENDED = 0x05,
    CFA_RESTORE_EXTENDED = 0x06,
    CFA_UNDEFINED = 0x07,
    CFA_SAME_VALUE = 0x08,
    CFA_REGISTER = 0x09,
    CFA_REMEMBER_STATE = 0x0a,
    CFA_RESTORE_STATE = 0x0b,
    CFA_DEFINE = 0x0c,
    CFA_DEFINE_REGISTER = 0x0d,
    CFA_DEFINE_OFFSET = 0x0e,
    CFA_DEFINE_EXPRESSION = 0x0f,
    CFA_EXPRESSION = 0x10,
    CFA_OFFSET_SIGNED = 0x11,
    CFA_TOGGLE_SIGNED_RETURN = 0x2d,
    CFA_ARGUMENTS_SIZE = 0x2e,
};

/* DWARF's DW_OP_*, and the shape of the expression that linkers write for the PLT. */
enum {
    OP_DEREFERENCE = 0x06,
    OP_LITERAL = 0x30,
    OP_REGISTER_PLUS = 0x70,
    PLT_EXPRESSION_SIZE = 11,
    PLT_EXPRESSION_PUSH_AT = 6,
    PLT_ENTRY_SIZE = 16,
};

/* A common information entry (CIE), which holds what the entries of several functions share. */
typedef struct {
    uint64_t code_unit; /* advances of the location are multiples of this */
    int64_t data_unit;  /* offsets of saved registers are multiples of this */
    uint8_t encoding;   /* of the addresses in a function's entry */
    bool has_augmentation;
    bool is_signal_frame;
    const uint8_t *program; /* runs before each function's own */
    const uint8_t *program_end;
} Cie;

/* The state of the interpreter. It is too large for a hook's stack, so the caller provides it. */
typedef struct {
    Cie cie;
    uintptr_t location; /* the address that the program has reached */
    uintptr_t pc;       /* the address at which it stops */
    UnwindStep step;    /* the result so far */
    UnwindStep remembered[REMEMBERED_STATES];
    int depth; /* of `remembered` */
} CfiInterpreter;

static uint64_t read_unsigned(const uint8_t **cursor) {
    return read_leb(cursor, false);
}

static int32_t read_signed(const uint8_t **cursor) {
    return (int32_t)read_leb(cursor, true);
}

/* Reads the CIE at `cursor`. */
static void read_cie(const uint8_t *cursor, Cie *cie) {
    uint64_t length = read_fixed(&cursor, 4);
    cie->program_end = cursor + length;
    cursor += 4 + 1; /* the mark of a CIE, and its version */
    const char *letters = (const char *)cursor;
    cursor += length_of(letters) + 1;
    cie->code_unit = read_unsigned(&cursor);
    cie->data_unit = read_signed(&cursor);
    read_unsigned(&cursor); /* the return address's column */
    cie->has_augmentation = *letters == 'z';
    uint64_t augmentation_size = cie->has_augmentation ? read_unsigned(&cursor) : 0;
    cie->program = cursor + augmentation_size;
    /* Each letter announces some data: R the encoding of addresses, L that of the language's
     * exception table, and P the personality routine. S has none, and marks a signal's frame. */
    for (; *letters; letters++) {
        if (*letters == 'R') {
            cie->encoding = *cursor++;
        } else if (*letters == 'L') {
            cursor++;
        } else if (*letters == 'P') {
            uint8_t encoding = *cursor++;
            read_pointer(&cursor, encoding);
        } else if (*letters == 'S') {
            cie->is_signal_frame = true;
        }
    }
}

/* Makes the CFA relative to the register with this DWARF number. */
static void set_cfa_register(UnwindStep *step, uint64_t number) {
    if (step->cfa == CFA_OUTERMOST) {
        return;
    }
    if (number == DWARF_SP) {
        step->cfa = CFA_FROM_SP;
    } else if (number == DWARF_FP) {
        step->cfa = CFA_FROM_FP;
    } else {
        step->cfa = CFA_UNKNOWN;
    }
}

/* Notes that a register is saved on the stack, `units` data units from the CFA. */
static void set_saved(CfiInterpreter *state, uint64_t number, int64_t units) {
    int32_t offset = (int32_t)(units * state->cie.data_unit);
    if (number == DWARF_FP) {
        state->step.fp = FP_NEAR_CFA;
        state->step.fp_offset = offset;
    } else if (number == DWARF_RETURN) {
        state->step.return_offset = offset;
    }
}

/* Notes that a register has its caller's value again. */
static void set_restored(UnwindStep *step, uint64_t number) {
    if (number == DWARF_FP) {
        step->fp = FP_UNCHANGED;
    }
    if (HAS_LINK_REGISTER && number == DWARF_RETURN) {
        step->return_offset = 0;
    }
}

/* Notes that the caller's value of a register cannot be found. If that register is the return
 * address, the CFA's rule becomes `without_return_address`. */
static void set_lost(UnwindStep *step, uint64_t number, CfaRule without_return_address) {
    if (number == DWARF_FP) {
        step->fp = FP_LOST;
    }
    if (number == DWARF_RETURN) {
        step->cfa = without_return_address;
    }
}

/* Takes the CFA from a DWARF expression. It knows the two that toolchains emit: one for realigned
 * stacks, and one for PLT entries, which push a word part of the way through. */
static void set_cfa_expression(CfiInterpreter *state, const uint8_t *code, uint64_t size) {
    const uint8_t *operand = code + 1;
    UnwindStep *step = &state->step;
    step->cfa = CFA_UNKNOWN;
    step->cfa_offset = read_signed(&operand);
    if (*code == OP_REGISTER_PLUS + DWARF_FP && operand + 1 == code + size &&
        *operand == OP_DEREFERENCE) {
        step->cfa = CFA_STORED_NEAR_FP;
    } else if (*code == OP_REGISTER_PLUS + DWARF_SP && size == PLT_EXPRESSION_SIZE) {
        bool has_pushed =
            state->pc % PLT_ENTRY_SIZE >= (uintptr_t)(code[PLT_EXPRESSION_PUSH_AT] - OP_LITERAL);
        step->cfa = CFA_FROM_SP;
        step->cfa_offset += has_pushed ? (int32_t)sizeof(uintptr_t) : 0;
    }
}

/* Takes a register's place from a DWARF expression. It knows only a frame pointer that is saved at
 * an offset from the frame pointer. */
static void set_saved_expression(UnwindStep *step, uint64_t number, const uint8_t *code,
                                 uint64_t size) {
    const uint8_t *operand = code + 1;
    int32_t offset = read_signed(&operand);
    set_lost(step, number, CFA_UNKNOWN);
    if (number == DWARF_FP && *code == OP_REGISTER_PLUS + DWARF_FP && operand == code + size) {
        step->fp = FP_NEAR_FP;
        step->fp_offset = offset;
    }
}

/* Runs an instruction whose first operand is a register. Returns false if the opcode is not one of
 * those. */
static bool interpret_register_instruction(CfiInterpreter *state, uint8_t opcode,
                                           const uint8_t **cursor) {
    UnwindStep *step = &state->step;
    uint64_t number = read_unsigned(cursor);
    uint64_t size;
    switch (opcode) {
    case CFA_OFFSET_EXTENDED:
    case CFA_OFFSET_SIGNED:
        set_saved(state, number, (int64_t)read_leb(cursor, opcode == CFA_OFFSET_SIGNED));
        return true;
    case CFA_RESTORE_EXTENDED:
    case CFA_SAME_VALUE:
        set_restored(step, number);
        return true;
    case CFA_UNDEFINED:
        set_lost(step, number, CFA_OUTERMOST);
        return true;
    case CFA_REGISTER:
        read_unsigned(cursor);
        set_lost(step, number, CFA_UNKNOWN);
        return true;
    case CFA_DEFINE:
        step->cfa_offset = (int32_t)read_unsigned(cursor);
        set_cfa_register(step, number);
        return true;
    case CFA_DEFINE_REGISTER:
        set_cfa_register(step, number);
        return true;
    case CFA_EXPRESSION:
        size = read_unsigned(cursor);
        set_saved_expression(step, number, *cursor, size);
        *cursor += size;
        return true;
    default:
        return false;
    }
}

/* Runs one instruction, whose operands are at `*cursor`. Returns false if it cannot. */
static bool interpret_instruction(CfiInterpreter *state, uint8_t opcode, const uint8_t **cursor) {
    uint8_t packed = opcode & ~CFA_PACKED;
    uint64_t size;
    switch (opcode & CFA_PACKED ? opcode & CFA_PACKED : opcode) {
    case CFA_NOP:
    case CFA_TOGGLE_SIGNED_RETURN:
        return true;
    case CFA_ADVANCE:
        state->location += packed * state->cie.code_unit;
        return true;
    case CFA_ADVANCE1:
    case CFA_ADVANCE2:
    case CFA_ADVANCE4:
        state->location +=
            read_fixed(cursor, (size_t)1 << (opcode - CFA_ADVANCE1)) * state->cie.code_unit;
        return true;
    case CFA_OFFSET:
        set_saved(state, packed, (int64_t)read_unsigned(cursor));
        return true;
    case CFA_RESTORE:
        set_restored(&state->step, packed);
        return true;
    case CFA_REMEMBER_STATE:
        if (state->depth == REMEMBERED_STATES) {
            return false;
        }
        state->remembered[state->depth++] = state->step;
        return true;
    case CFA_RESTORE_STATE:
        if (state->depth == 0) {
            return false;
        }
        state->step = state->remembered[--state->depth];
        return true;
    case CFA_DEFINE_OFFSET:
        state->step.cfa_offset = (int32_t)read_unsigned(cursor);
        return true;
    case CFA_DEFINE_EXPRESSION:
        size = read_unsigned(cursor);
        set_cfa_expression(state, *cursor, size);
        *cursor += size;
        return true;
    case CFA_ARGUMENTS_SIZE:
        read_unsigned(cursor);
        return true;
    default:
        return interpret_register_instruction(state, opcode, cursor);
    }
}

/* Runs a program until its end, or until it has passed the wanted address. Returns false if it
 * cannot. */
static bool interpret(CfiInterpreter *state, const uint8_t *cursor, const uint8_t *end) {
    while (cursor < end && state->location <= state->pc) {
        uint8_t opcode = *cursor++;
        if (!interpret_instruction(state, opcode, &cursor)) {
            return false;
        }
    }
    return true;
}

/* Finds the function around `pc`, and the step to its caller. `tables` is the object's
 * .eh_frame_hdr. Returns false, and leaves both results alone, if no unwind entry covers `pc`. */
NOINLINE static bool eh_frame_describe(const uint8_t *tables, uintptr_t pc, CfiInterpreter *state,
                                       Range *function, UnwindStep *step) {
    const uint8_t *cursor = find_entry(tables, pc);
    uint64_t length = cursor ? read_fixed(&cursor, 4) : 0;
    if (length == 0 || length == UINT32_MAX) { /* The latter marks the 64-bit format. */
        return false;
    }
    const uint8_t *body = cursor;
    memset(state, 0, sizeof(*state));
    state->pc = pc;
    read_cie(body - read_fixed(&cursor, 4), &state->cie);
    uintptr_t start = read_pointer(&cursor, state->cie.encoding);
    Range range = {start, start + read_pointer(&cursor, state->cie.encoding & POINTER_FORMAT)};
    if (!within(range, pc)) {
        return false;
    }
    uint64_t augmentation_size = state->cie.has_augmentation ? read_unsigned(&cursor) : 0;
    state->location = start;
    if (state->cie.is_signal_frame) {
        state->step.cfa = CFA_SIGNAL;
    } else if (!interpret(state, state->cie.program, state->cie.program_end) ||
               !interpret(state, cursor + augmentation_size, body + length)) {
        state->step.cfa = CFA_UNKNOWN;
    }
    /* On aarch64, the tables of glibc's lazy binding leave out what the PLT has pushed. */
    if (state->step.return_offset > 0) {
        int32_t missing = state->step.return_offset + (int32_t)sizeof(uintptr_t);
        state->step.cfa_offset += missing;
        state->step.return_offset -= missing;
        state->step.fp_offset -= state->step.fp == FP_NEAR_CFA ? missing : 0;
    }
    *function = range;
    *step = state->step;
    return true;
}
