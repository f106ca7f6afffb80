/* Describes the hooks' sites on x86-64, and rewrites them. aarch64.c defines the same names.
 *
 * An entry site is one instruction, so no thread can be halfway through it. It has these forms:
 *
 *     hooked    65 65 65 65 65 e8 <rel32>     call __fentry__, padded with prefixes that do nothing
 *     patched   65 48 83 04 25 <address> 01   addq $1, %gs:address
 *     jump      e9 <rel32> e8 <rel32>         two instructions, the second as before:
 * caller_stubs.c dormant   65 66 0f 1f 84 00 <zeros>     nop
 *
 * A site lies inside one aligned block of 16 bytes, which one store replaces. A processor that
 * still runs the old form for a while counts just as well. GCC's sites get this shape from the
 * assembler wrapper, as-x86_64.in. Clang's are XRay sleds, one prefix longer, which are filled in
 * as the image loads or by a step after the link. */
#include "functions.h"

enum {
    PREFIX_GS = 0x65,
    PREFIX_OF_NOP = 0x66,
    OPCODE_CALL = 0xe8,
    OPCODE_JUMP = 0xe9,
    OPCODE_RET = 0xc3,
    OPCODE_TEST_EAX = 0xa9, /* as long as a call, and changes only the flags */
    OPCODE_JUMP_SHORT = 0xeb,
    OPCODE_INDIRECT = 0xff,
    CALL_SIZE = 5,
    LONGEST_CALL = 7, /* without prefixes */
    SITE_SIZE = 10,
    SLED_SIZE = 11,
    INSTRUCTION_ALIGNMENT = 1,
    FETCH_BLOCK = 16, /* the aligned bytes that a processor fetches, and one store replaces */
    POP_R10 = 0x5a41, /* both its bytes, as a little-endian number */
};

/* The bytes of an entry site. */
typedef struct {
    uint8_t bytes[SITE_SIZE];
} Site;

/* These say where the four bytes of the operand are, in the hooked and the patched form. */
enum { CALL_OPERAND_AT = 6, ADD_OPERAND_AT = 5 };

static const Site PADDED_CALL = {{0x65, 0x65, 0x65, 0x65, 0x65, 0xe8}};
static const Site ADD_ONE = {{0x65, 0x48, 0x83, 0x04, 0x25, 0, 0, 0, 0, 0x01}};
static const uint8_t LANDING_PAD[] = {0xf3, 0x0f, 0x1e, 0xfa}; /* endbr64 */
static const uint8_t BREAKPOINT[] = {0xcc};                    /* int3 */
static const Site LONG_NOP = {{0x65, 0x66, 0x0f, 0x1f, 0x84, 0x00}};

/* DWARF's register numbers, and where the kernel saves those registers in a ucontext. */
enum { DWARF_FP = 6, DWARF_SP = 7, DWARF_RETURN = 16 };
enum { CONTEXT_FP = 120, CONTEXT_SP = 160, CONTEXT_PC = 168, CONTEXT_LINK = 0 };
enum { CONTEXT_IN_SIGNAL_FRAME = 0, SMALLEST_SIGNAL_STACK = 8192 };
enum { FIRST_SAFE_MINOR_RELEASE = 10 }; /* of Linux 5: see sampler.c */
enum { HAS_LINK_REGISTER = false };
enum { RELOCATION_OF_CALL = R_X86_64_JUMP_SLOT, RELOCATION_OF_ADDRESS = R_X86_64_GLOB_DAT };

typedef uint16_t __attribute__((aligned(1), may_alias)) Unaligned16;

/* x86_64.S defines the hooks. */
#pragma GCC visibility push(hidden)
extern void __fentry__(void);
extern void __return__(void);
extern void __instrument_exit(void);
#pragma GCC visibility pop

/* Fills in the addresses of the hooks. */
static void list_hooks(uintptr_t hooks[HOOK_KINDS]) {
    hooks[HOOK_ENTRY] = (uintptr_t)__fentry__;
    hooks[HOOK_EXIT] = (uintptr_t)__instrument_exit;
    hooks[HOOK_TAIL_CALL] = (uintptr_t)__return__;
}

/* Return addresses are not signed on x86-64. */
static uintptr_t strip_pointer_authentication(uintptr_t address) {
    return address;
}

/* How to unwind from an entry of the PLT: the return address is on top of the stack. */
static const UnwindStep LINKER_STUB_STEP = {
    .cfa = CFA_FROM_SP, .cfa_offset = 8, .return_offset = -8};

/* Returns whether the code at `pc` can be read, and starts with these bytes. */
static bool code_starts_with(uintptr_t pc, const uint8_t *bytes, size_t size) {
    return is_readable_code(pc) && is_readable_code(pc + size - 1) &&
           same_bytes((void *)pc, bytes, size);
}

/* Returns whether `pc` seems to be in an entry of the PLT, for which lld and mold write no unwind
 * entry. Such an entry is a jump through the GOT. A landing pad may come before the jump, and so
 * may the entry's number, which mold passes in %r11. */
static bool is_in_linker_stub(uintptr_t pc) {
    static const uint8_t load_number[] = {0x41, 0xbb};      /* mov $NUMBER, %r11d */
    static const uint8_t jump_through_got[] = {0xff, 0x25}; /* jmp *DISTANCE(%rip) */
    if (code_starts_with(pc, LANDING_PAD, sizeof(LANDING_PAD))) {
        pc += sizeof(LANDING_PAD);
    }
    if (code_starts_with(pc, load_number, sizeof(load_number))) {
        pc += sizeof(load_number) + sizeof(uint32_t);
    }
    return code_starts_with(pc, jump_through_got, sizeof(jump_through_got));
}

/* Returns whether `pc` is at the code to which a signal handler returns. This is for musl, whose
 * copy of that code has no unwind entry. */
static bool is_signal_return(uintptr_t pc) {
    /* mov $SYS_rt_sigreturn, %rax; syscall */
    static const uint8_t code[] = {0x48, 0xc7, 0xc0, SYS_rt_sigreturn, 0, 0, 0, 0x0f, 0x05};
    return code_starts_with(pc, code, sizeof(code));
}

/* Returns how many bytes lie between the hook's return address and the function's. GCC pushes a
 * nested function's static chain around the call of the hook. */
static uintptr_t bytes_pushed_at(uintptr_t site_end) {
    return *(const Unaligned16 *)site_end == POP_R10 ? sizeof(uintptr_t) : 0;
}

/* Returns whether the five-byte call or jump at `code` goes to `hook`. */
static bool leads_to(const uint8_t *code, HookKind hook) {
    intptr_t distance = *(const Unaligned32 *)(code + 1);
    return is_hook((uintptr_t)code + CALL_SIZE + (uintptr_t)distance, hook);
}

/* Returns whether the instruction at `code` is a call of `hook`. */
static bool calls(const uint8_t *code, HookKind hook) {
    return *code == OPCODE_CALL && leads_to(code, hook);
}

/* Returns whether the bytes before `address` could be a call instruction, direct or indirect. */
static bool follows_call(uintptr_t address) {
    const uint8_t operation_mask = 0x38, operation_call = 0x10;
    const uint8_t *end = (const uint8_t *)address;
    bool found = end[-CALL_SIZE] == OPCODE_CALL;
    for (int size = 2; size <= LONGEST_CALL; size++) {
        found |=
            end[-size] == OPCODE_INDIRECT && (end[1 - size] & operation_mask) == operation_call;
    }
    return found;
}

/* Returns whether an entry site has the hooked form, and lies within one block. */
static bool site_is_replaceable(uintptr_t site_end) {
    uintptr_t start = site_end - SITE_SIZE;
    return round_down(start, FETCH_BLOCK) == round_down(site_end - 1, FETCH_BLOCK) &&
           same_bytes((const void *)start, &PADDED_CALL, CALL_OPERAND_AT) &&
           calls((const uint8_t *)site_end - CALL_SIZE, HOOK_ENTRY);
}

/* Replaces bytes within one block, in one atomic store. Only one thread at a time changes an
 * image's code, so the exchange cannot fail. */
static void block_replace(uintptr_t start, const void *bytes, size_t size) {
    uint64_t *block = (uint64_t *)round_down(start, FETCH_BLOCK);
    uint64_t before[2] = {block[0], block[1]};
    uint64_t after[2] = {block[0], block[1]};
    memcpy((char *)after + start % FETCH_BLOCK, bytes, size);
    __asm__ volatile("lock cmpxchg16b (%[block])"
                     : "+a"(before[0]), "+d"(before[1])
                     : [block] "r"(block), "b"(after[0]), "c"(after[1])
                     : "memory", "cc");
}

static void site_replace(uintptr_t site_end, Site site) {
    block_replace(site_end - SITE_SIZE, &site, sizeof(site));
}

/* Returns a copy of `site` that has `operand` in the four bytes at `offset`. */
static Site with_operand(Site site, size_t offset, uintptr_t operand) {
    *(Unaligned32 *)&site.bytes[offset] = (int32_t)operand;
    return site;
}

/* Returns whether another entry site has the same word of the shadow. That happens only in code
 * that is not aligned as usual. */
static bool site_has_neighbour(uintptr_t site_end, Range code) {
    const uintptr_t granule = 1 << SHADOW_SHIFT;
    uintptr_t first = larger(round_down(site_end, granule), code.start + CALL_SIZE);
    for (uintptr_t end = first; end < round_down(site_end, granule) + granule && end <= code.end;
         end++) {
        if (end != site_end && calls((const uint8_t *)end - CALL_SIZE, HOOK_ENTRY)) {
            return true;
        }
    }
    return false;
}

/* Returns the address by which an instruction names the inline counter at `offset`. It is in the
 * base block, and the GS base leads from there to the running thread's own block. */
static int32_t counter_operand(size_t offset) {
    return (int32_t)(uintptr_t)(counters_in(PROCESS->base_block) + offset);
}

/* Makes an entry site add to the inline counter at `offset`. */
static void site_make_counter(uintptr_t site_end, size_t offset) {
    site_replace(site_end, with_operand(ADD_ONE, ADD_OPERAND_AT, counter_operand(offset)));
}

/* Returns whether the site that begins at `start` has the patched form. */
static bool site_is_counter(const uint8_t *start) {
    return same_bytes(start, &ADD_ONE, ADD_OPERAND_AT);
}

/* Undoes site_make_counter(). `hook` is the entry hook of the site's own image. */
static void site_restore(uintptr_t site_end, uintptr_t hook) {
    site_replace(site_end, with_operand(PADDED_CALL, CALL_OPERAND_AT, hook - site_end));
}

/* With INSTRUMENT_PATCHING=OFF, the assembler wrapper gives each function a guard: a word of data
 * that is zero until the function has an inline counter. These bytes lie between the load of that
 * word and the site:
 *     test %eax, %eax; jz 1f; incq %gs:(%rax); mov -8(%rsp), %rax; jmp site_end;
 *     1: mov -8(%rsp), %rax */
static const uint8_t GUARD[] = {0x85, 0xc0, 0x74, 0x0b, 0x65, 0x48, 0xff, 0x00, 0x48, 0x8b,
                                0x44, 0x24, 0xf8, 0xeb, 0x0f, 0x48, 0x8b, 0x44, 0x24, 0xf8};
enum { GUARD_COUNT_AT = 4, GUARD_COUNT_SIZE = 4 }; /* the incq */

typedef int32_t Guard;

/* Returns what a guard holds for the inline counter at `offset`. */
static Guard guard_value(size_t offset) {
    return counter_operand(offset);
}

/* Returns the guard word of the function with this site, or null. */
static int32_t *guard_of(uintptr_t site_end, Range code) {
    uintptr_t load_end = site_end - SITE_SIZE - sizeof(GUARD);
    if (!within(code, load_end) || !same_bytes((void *)load_end, GUARD, sizeof(GUARD))) {
        return NULL;
    }
    return (int32_t *)(load_end + (uintptr_t)(intptr_t)((const Unaligned32 *)load_end)[-1]);
}

/* Takes out a function's exit hooks, each by a change of one byte. A thread that is inside a hook
 * meanwhile returns to the instruction after it, which has not changed. */
static void exits_disconnect(Range function) {
    for (uint8_t *code = (uint8_t *)function.start; (uintptr_t)code + CALL_SIZE <= function.end;
         code++) {
        if (*code == OPCODE_JUMP && leads_to(code, HOOK_EXIT)) {
            *(volatile uint8_t *)code = OPCODE_RET;
        } else if (calls(code, HOOK_TAIL_CALL) && code[CALL_SIZE] == OPCODE_RET) {
            *(volatile uint8_t *)code = OPCODE_RET;
        } else if (calls(code, HOOK_TAIL_CALL) && !IMAGE.counts_callers) {
            *(volatile uint8_t *)code = OPCODE_TEST_EAX;
        }
    }
}

/* Returns whether this is an entry or exit site that a dormant image can still remove. */
static bool site_can_be_removed(uintptr_t site_end) {
    return site_is_replaceable(site_end) ||
           calls((const uint8_t *)site_end - CALL_SIZE, HOOK_TAIL_CALL);
}

/* Removes an entry site, and all the exit hooks in `extent`, which is the function's code. */
static void site_remove(uintptr_t site_end, Range extent) {
    if (site_is_replaceable(site_end)) {
        site_replace(site_end, LONG_NOP);
    }
    exits_disconnect(extent);
}

/* Writes a call of `hook`. No thread may be running this code. */
static void write_call(uint8_t *code, void (*hook)(void)) {
    code[0] = OPCODE_CALL;
    *(Unaligned32 *)(code + 1) = (int32_t)((uintptr_t)hook - ((uintptr_t)code + CALL_SIZE));
}

/* Returns whether `code` is a conditional jump, short or near. */
static bool is_conditional_jump(const uint8_t *code) {
    return (code[0] & 0xf0) == 0x70 || (code[0] == 0x0f && (code[1] & 0xf0) == 0x80);
}

/* Returns whether a sled is not yet connected, and may be. An entry sled or a tail call's starts
 * with a jump over itself, which in a dormant build the link has made a long nop. Before version
 * 19, Clang puts a sled between a comparison and its conditional tail call, where a hook would
 * spoil the flags. */
static bool sled_is_idle(const uint8_t *code, SledKind kind) {
    if (kind == SLED_EXIT) {
        return *code == OPCODE_RET;
    }
    return (*code == OPCODE_JUMP_SHORT || *code == PREFIX_OF_NOP) &&
           !(kind == SLED_TAIL_CALL && is_conditional_jump(code + SLED_SIZE));
}

/* push %rbp; mov %rsp, %rbp; pop %rbp. GDB needs a function to start with the first two, to step
 * into it and show its arguments. The assembler wrapper gives GCC's unoptimised code the same. */
static const uint8_t FAKE_PROLOGUE[] = {0x55, 0x48, 0x89, 0xe5, 0x5d};
enum { PROLOGUE_SIZE = 4 };

/* Writes a call of the right hook over a sled. That always succeeds on x86-64. */
static bool sled_connect(uint8_t *code, SledKind kind) {
    static const uint8_t six_byte_nop[] = {0x66, 0x0f, 0x1f, 0x44, 0x00, 0x00};
    if (kind == SLED_ENTRY) {
        for (int i = 0; i < SLED_SIZE - CALL_SIZE; i++) {
            code[i] = PREFIX_GS;
        }
        if (PROCESS->is_debugged && same_bytes(code + SLED_SIZE, FAKE_PROLOGUE, PROLOGUE_SIZE)) {
            memcpy(code, FAKE_PROLOGUE, sizeof(FAKE_PROLOGUE));
        }
        write_call(code + SLED_SIZE - CALL_SIZE, __fentry__);
    } else if (kind == SLED_EXIT) {
        write_call(code, __instrument_exit);
        code[0] = OPCODE_JUMP;
    } else {
        write_call(code, __return__);
        memcpy(code + CALL_SIZE, six_byte_nop, sizeof(six_byte_nop));
    }
    return true;
}
