/* Hook sites on aarch64, and how they are rewritten. instrument/sleds.py writes the same forms.
 *
 *     entry    b 1f                  only GCC's, which runs before a static program has a thread
 *              mrs x16, tpidr_el0    pointer. Demotion makes it a nop
 *              ldr x16, [x16, 8]
 *              nop                   the gate. Demotion makes it: cbnz x16, 2f
 *           1: mov x17, x30
 *              bl __instrument_entry which returns past the counter
 *           2: ldr x17, [x16, counter]
 *              add x17, x17, 1
 *              str x17, [x16, counter]
 *
 *     return   b __instrument_exit   Demotion makes it: b __instrument_return
 *
 *     tail     nop                   the gate. Demotion takes it out of the way
 *              stp x16, x17, [sp, -16]!
 *              mov x17, x30
 *              bl __instrument_tail
 *              ldp x16, x17, [sp], 16
 *
 * Code that another thread may be running changes only from one branch or nop to another, which
 * the architecture allows. A thread that is alone also saves the first nop and the last jump.
 * GCC's sites come from the `as` wrapper. Clang's are XRay sleds of eight words. */
#include "functions.h"

#define NOP 0xd503201fu
#define LANDING_PAD 0xd503245fu /* bti c */
#define RET 0xd65f03c0u
#define JUMP 0x14000000u
#define CALL 0x94000000u
#define READ_THREAD_POINTER 0xd53bd050u
#define LOAD_OWN_COUNTERS 0xf9400610u
#define JUMP_TO_COUNTER 0xb5000070u       /* from the gate */
#define JUMP_TO_COUNTER_EARLY 0xb5000090u /* from the word before it */
#define KEEP_RETURN_ADDRESS 0xaa1e03f1u
#define LOAD_COUNTER 0xf9400211u
#define ADD_ONE 0x91000631u
#define STORE_COUNTER 0xf9000211u
#define PUSH_SCRATCH 0xa9bf47f0u
#define POP_SCRATCH 0xa8c147f0u

enum {
    WORD = 4,
    SLED_WORDS = 8,
    INSTRUCTION_ALIGNMENT = WORD,
    SITE_SIZE = 6 * WORD, /* up to the end of its call */
    LONGEST_CALL = WORD,
    BRANCH_REACH = 128 * 1024 * 1024,
    /* Words, from the end of an entry site's call. */
    ENTRY_SWITCH = -3,
    ENTRY_PREFIX = -6,
    ENTRY_PAST = 3,
    /* Words, from a tail site's gate. */
    TAIL_CALL = 3,
    TAIL_PAST = 5,
};

static const uint32_t BREAKPOINT[] = {0xd4200000};

/* DWARF's register numbers, and where the kernel saves those registers in a ucontext. */
enum { DWARF_FP = 29, DWARF_RETURN = 30, DWARF_SP = 31 };
enum { CONTEXT_FP = 416, CONTEXT_LINK = 424, CONTEXT_SP = 432, CONTEXT_PC = 440 };
enum { CONTEXT_IN_SIGNAL_FRAME = 128, SMALLEST_SIGNAL_STACK = 16384 };
enum { FIRST_SAFE_MINOR_RELEASE = 16 }; /* of Linux 5: see sampler.c */
enum { HAS_LINK_REGISTER = true };
enum { RELOCATION_OF_CALL = R_AARCH64_JUMP_SLOT, RELOCATION_OF_ADDRESS = R_AARCH64_GLOB_DAT };

/* In aarch64.S. */
#pragma GCC visibility push(hidden)
extern void __instrument_entry(void);
extern void __instrument_exit(void);
extern void __instrument_tail(void);
extern void __instrument_return(void);
#pragma GCC visibility pop

#define FIRST_HOOK __instrument_entry

/* Takes off pointer authentication. */
static uintptr_t strip_pointer_authentication(uintptr_t address) {
    __asm__("mov x30, %0\nhint 7\nmov %0, x30" : "+r"(address) : : "x30");
    return address;
}

static uintptr_t bytes_pushed_at(uintptr_t site_end) {
    (void)site_end;
    return 0;
}

static bool follows_call(uintptr_t address) {
    const uint32_t direct_mask = 0xfc000000, register_mask = 0xfeff0000, by_register = 0xd63f0000;
    uint32_t before = address % WORD ? 0 : ((const uint32_t *)address)[-1];
    return (before & direct_mask) == CALL || (before & register_mask) == by_register;
}

static bool is_signal_return(uintptr_t pc) {
    const uint32_t code[] = {0xd2801168, 0xd4000001}; /* mov x8, SYS_rt_sigreturn; svc 0 */
    return is_readable(pc) && is_readable(pc + WORD) && same_bytes((void *)pc, code, sizeof(code));
}

/* An entry of the PLT has no unwind entry and no frame. It ends within a few words, in br x17. */
static bool is_in_linker_stub(uintptr_t pc) {
    const uint32_t jump_by_x17 = 0xd61f0220, longest = 6;
    const uint32_t *code = (const uint32_t *)pc;
    bool found = false;
    for (uint32_t i = 0; i < longest && !found && is_readable((uintptr_t)(code + i)); i++) {
        found = code[i] == jump_by_x17;
    }
    return found;
}

static uint32_t branch(uint32_t kind, const uint32_t *from, uintptr_t to) {
    const uint32_t offset_mask = 0x03ffffff;
    return kind | ((uint32_t)((to - (uintptr_t)from) / WORD) & offset_mask);
}

static bool reaches(const uint32_t *from, void (*hook)(void)) {
    const uintptr_t margin = 4096; /* for the rest of the site, and the other hooks */
    return (uintptr_t)hook - (uintptr_t)from + BRANCH_REACH - margin < 2 * (BRANCH_REACH - margin);
}

static void replace(uint32_t *code, uint32_t instruction) {
    *(volatile uint32_t *)code = instruction;
    instructions_changed((uintptr_t)code, (uintptr_t)(code + 1));
}

static void replace_by_jump(uint32_t *code, const uint32_t *to) {
    replace(code, branch(JUMP, code, (uintptr_t)to));
}

static uint32_t *jump_target(const uint32_t *code) {
    const int operation_bits = 6;
    bool is_jump = *code >> (32 - operation_bits) == JUMP >> (32 - operation_bits);
    return is_jump ? (uint32_t *)code + ((int32_t)(*code << operation_bits) >> operation_bits)
                   : NULL;
}

/* A dormant runtime does not know. */
static bool is_only_thread(void) {
    if (!IMAGE.base_block || PROCESS->shared_pointers[0]) {
        return false;
    }
    return FUNCTIONS->is_single_threaded
               ? *FUNCTIONS->is_single_threaded
               : PROCESS->thread_count == 1 && !PROCESS->has_unseen_threads;
}

/* Makes `code` do what the jump or return at `last` does. */
static void replace_by_exit(uint32_t *code, const uint32_t *last) {
    const uint32_t kind_mask = 0xffa00000, leaves_by_register = 0xd6000000; /* br, ret, retaa */
    uint32_t *target = jump_target(last);
    if (target && reaches(code, (void (*)(void))(uintptr_t)target)) {
        replace_by_jump(code, target);
    } else if ((*last & kind_mask) == leaves_by_register && is_only_thread()) {
        replace(code, *last);
    } else {
        replace_by_jump(code, last);
    }
}

static bool site_is_replaceable(uintptr_t site_end) {
    const uint32_t *end = (const uint32_t *)site_end;
    return end[ENTRY_SWITCH] == NOP && end[ENTRY_SWITCH - 1] == LOAD_OWN_COUNTERS &&
           end[ENTRY_SWITCH + 1] == KEEP_RETURN_ADDRESS;
}

static bool has_prefix(const uint32_t *end) {
    return end[ENTRY_PREFIX] ==
           branch(JUMP, end + ENTRY_PREFIX, (uintptr_t)(end + ENTRY_SWITCH + 1));
}

/* Sites are further apart than the words of the shadow. */
static bool site_has_neighbour(uintptr_t site_end, Range code) {
    (void)site_end;
    (void)code;
    return false;
}

static int32_t counter_operand(size_t offset) {
    return (int32_t)offset;
}

/* The gate is itself a check: a thread that has no counters yet goes on to the hook. */
static void site_make_counter(uintptr_t site_end, size_t offset) {
    const int offset_shift = 10;
    uint32_t *end = (uint32_t *)site_end;
    uint32_t operand = (uint32_t)(offset / sizeof(uint64_t)) << offset_shift;
    replace(end, LOAD_COUNTER | operand);
    replace(end + 2, STORE_COUNTER | operand);
    if (has_prefix(end) && is_only_thread()) {
        replace(end + ENTRY_PREFIX, READ_THREAD_POINTER);
        replace(end + ENTRY_PREFIX + 1, LOAD_OWN_COUNTERS);
        replace(end + ENTRY_PREFIX + 2, JUMP_TO_COUNTER_EARLY);
        return;
    }
    replace(end + ENTRY_SWITCH, JUMP_TO_COUNTER);
    if (has_prefix(end)) {
        replace(end + ENTRY_PREFIX, NOP);
    }
}

/* No function has a guard here. */
static int32_t *guard_of(uintptr_t site_end, Range code) {
    (void)site_end;
    (void)code;
    return NULL;
}

/* The instruction that a tail site stands before, or null if none starts at `code`. */
static const uint32_t *after_tail_site(const uint32_t *code, Range function) {
    if (!within(function, (uintptr_t)code) || !within(function, (uintptr_t)(code + TAIL_PAST)) ||
        *code != NOP ||
        code[TAIL_CALL] != branch(CALL, code + TAIL_CALL, (uintptr_t)__instrument_tail)) {
        return NULL;
    }
    bool is_sled = jump_target(code + TAIL_PAST) == code + SLED_WORDS &&
                   within(function, (uintptr_t)(code + SLED_WORDS));
    return code + (is_sled ? SLED_WORDS : TAIL_PAST);
}

/* GCC's tail sites follow the function, so the jumps to them are met first. */
static void exits_disconnect(Range function) {
    for (uint32_t *code = (uint32_t *)function.start; (uintptr_t)code < function.end; code++) {
        const uint32_t *target = jump_target(code);
        const uint32_t *last = after_tail_site(target ? target : code, function);
        if ((uintptr_t)target == (uintptr_t)__instrument_exit) {
            replace_by_exit(code, (const uint32_t *)(uintptr_t)__instrument_return);
        } else if (last) {
            replace_by_exit(code, last);
        }
    }
}

static bool site_can_be_removed(uintptr_t site_end) {
    return site_is_replaceable(site_end);
}

static void site_remove(uintptr_t site_end, Range extent) {
    uint32_t *end = (uint32_t *)site_end;
    replace_by_jump(end + ENTRY_SWITCH, end + ENTRY_PAST);
    if (has_prefix(end)) {
        replace_by_jump(end + ENTRY_PREFIX, end + ENTRY_PAST);
    }
    exits_disconnect(extent);
}

static bool sled_is_idle(const uint8_t *sled, SledKind kind) {
    (void)kind;
    return *(const uint32_t *)sled == (JUMP | SLED_WORDS);
}

/* False if the hooks are too far away. */
static bool sled_connect(uint8_t *sled, SledKind kind) {
    uint32_t *code = (uint32_t *)sled;
    if (!reaches(code, __instrument_entry)) {
        return false;
    }
    if (kind == SLED_ENTRY) {
        const uint32_t site[SLED_WORDS] = {READ_THREAD_POINTER,
                                           LOAD_OWN_COUNTERS,
                                           NOP,
                                           KEEP_RETURN_ADDRESS,
                                           branch(CALL, code + 4, (uintptr_t)__instrument_entry),
                                           LOAD_COUNTER,
                                           ADD_ONE,
                                           STORE_COUNTER};
        memcpy(code, site, sizeof(site));
    } else if (code[SLED_WORDS] == RET) {
        *code = branch(JUMP, code, (uintptr_t)__instrument_exit);
    } else {
        const uint32_t site[] = {NOP,
                                 PUSH_SCRATCH,
                                 KEEP_RETURN_ADDRESS,
                                 branch(CALL, code + TAIL_CALL, (uintptr_t)__instrument_tail),
                                 POP_SCRATCH,
                                 branch(JUMP, code + TAIL_PAST, (uintptr_t)(code + SLED_WORDS))};
        memcpy(code, site, sizeof(site));
    }
    return true;
}
