/* Describes the hooks' sites on aarch64, and rewrites them. x86_64.c defines the same names. Each
 * site has a switch: one instruction whose change turns the hook off.
 *
 *     entry    b 1f                  Only GCC's sites have this prefix, as they may run before a
 *              mrs x16, tpidr_el0    static program has a thread pointer. Patching makes it a nop.
 *              ldr x16, [x16, 8]     This is the thread's inline counters, or 0.
 *              nop                   The switch. Patching makes it: cbnz x16, 2f
 *           1: mov x17, x30
 *              bl __instrument_entry The hook returns past the counter.
 *           2: ldr x17, [x16, counter]
 *              add x17, x17, 1
 *              str x17, [x16, counter]
 *
 *     return   b __instrument_exit   Patching makes it: b __instrument_return
 *
 *     tail     nop                   The switch. Patching makes it a jump past the site.
 *              stp x16, x17, [sp, -16]! In a sled, three more nops come before this.
 *              mov x17, x30
 *              bl __instrument_tail
 *              ldp x16, x17, [sp], 16
 *
 * Code that another thread may be running changes only from one branch or nop to another, which the
 * architecture allows. In a process with one thread, patching also saves the first nop and the last
 * jump.
 *
 * GCC's sites come from the assembler wrapper, as-aarch64.in. Clang's are XRay sleds of eight
 * words, which are filled in as the image loads or by a step after the link. A build with
 * INSTRUMENT_PATCHING=OFF has other sites: see aarch64_guards.c. */
#include "functions.h"

/* The instructions of the sites above. Offsets and targets are added to some of them. */
#define NOP 0xd503201fu
#define LANDING_PAD 0xd503245fu /* bti c */
#define RET 0xd65f03c0u
#define JUMP 0x14000000u
#define CALL 0x94000000u
#define READ_THREAD_POINTER 0xd53bd050u
#define LOAD_OWN_COUNTERS 0xf9400610u
#define JUMP_TO_COUNTER 0xb5000070u       /* from the switch */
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
    /* These are in words, from the end of an entry site's call. */
    ENTRY_SWITCH = -3,
    ENTRY_PREFIX = -6,
    ENTRY_PAST = 3,
    /* These are in words, from a tail site's switch. */
    TAIL_CALL = 3,
    TAIL_PAST = 5,
};

static const uint32_t BREAKPOINT[] = {0xd4200000}; /* brk 0 */

/* DWARF's register numbers, and where the kernel saves those registers in a ucontext. */
enum { DWARF_FP = 29, DWARF_RETURN = 30, DWARF_SP = 31 };
enum { CONTEXT_FP = 416, CONTEXT_LINK = 424, CONTEXT_SP = 432, CONTEXT_PC = 440 };
enum { CONTEXT_IN_SIGNAL_FRAME = 128, SMALLEST_SIGNAL_STACK = 16384 };
enum { FIRST_SAFE_MINOR_RELEASE = 16 }; /* of Linux 5: see sampler.c */
enum { HAS_LINK_REGISTER = true };
enum { RELOCATION_OF_CALL = R_AARCH64_JUMP_SLOT, RELOCATION_OF_ADDRESS = R_AARCH64_GLOB_DAT };

/* aarch64.S defines the hooks. */
#pragma GCC visibility push(hidden)
extern void __instrument_entry(void);
extern void __instrument_exit(void);
extern void __instrument_tail(void);
extern void __instrument_return(void);
#pragma GCC visibility pop

/* Fills in the addresses of the hooks. */
static void list_hooks(uintptr_t hooks[HOOK_KINDS]) {
    hooks[HOOK_ENTRY] = (uintptr_t)__instrument_entry;
    hooks[HOOK_EXIT] = (uintptr_t)__instrument_exit;
    hooks[HOOK_TAIL_CALL] = (uintptr_t)__instrument_tail;
}

/* Returns a return address without its signature. `hint 7` is xpaclri, which is a nop on processors
 * that do not sign. */
static uintptr_t strip_pointer_authentication(uintptr_t address) {
    __asm__("mov x30, %0\nhint 7\nmov %0, x30" : "+r"(address) : : "x30");
    return address;
}

/* On aarch64 nothing ever lies between the hook's return address and the function's. */
static uintptr_t bytes_pushed_at(uintptr_t site_end) {
    (void)site_end;
    return 0;
}

/* Returns whether the instruction before `address` is a call, direct or through a register. */
static bool follows_call(uintptr_t address) {
    const uint32_t direct_mask = 0xfc000000, register_mask = 0xfeff0000, by_register = 0xd63f0000;
    uint32_t before = address % WORD ? 0 : ((const uint32_t *)address)[-1];
    return (before & direct_mask) == CALL || (before & register_mask) == by_register;
}

/* Returns whether `pc` is at the code to which a signal handler returns. */
static bool is_signal_return(uintptr_t pc) {
    const uint32_t code[] = {0xd2801168, 0xd4000001}; /* mov x8, SYS_rt_sigreturn; svc 0 */
    return is_readable_code(pc) && is_readable_code(pc + WORD) &&
           same_bytes((void *)pc, code, sizeof(code));
}

/* How to unwind from a linker's stub: it has no stack frame, and leaves the link register alone. */
static const UnwindStep LINKER_STUB_STEP = {.cfa = CFA_FROM_SP};

/* Returns whether `pc` seems to be in a linker's stub, which has no unwind entry. An entry of the
 * PLT ends within a few words in br x17, and a stub for a far call in br x16. */
static bool is_in_linker_stub(uintptr_t pc) {
    const uint32_t jump_by_x16 = 0xd61f0200, jump_by_x17 = 0xd61f0220, longest = 6;
    const uint32_t *code = (const uint32_t *)pc;
    bool found = false;
    for (uint32_t i = 0; i < longest && !found && is_readable_code((uintptr_t)(code + i)); i++) {
        found = code[i] == jump_by_x16 || code[i] == jump_by_x17;
    }
    return found;
}

/* Returns the instruction that goes from `from` to `to`. `kind` is JUMP or CALL. */
static uint32_t branch(uint32_t kind, const uint32_t *from, uintptr_t to) {
    const uint32_t offset_mask = 0x03ffffff;
    return kind | ((uint32_t)((to - (uintptr_t)from) / WORD) & offset_mask);
}

/* Returns whether a branch at `from` can reach `hook`. */
static bool reaches(const uint32_t *from, void (*hook)(void)) {
    const uintptr_t margin = 4096; /* for the rest of the site, and the other hooks */
    return (uintptr_t)hook - (uintptr_t)from + BRANCH_REACH - margin < 2 * (BRANCH_REACH - margin);
}

/* Replaces one instruction in one store, and makes every processor see the new one. */
static void replace(uint32_t *code, uint32_t instruction) {
    *(volatile uint32_t *)code = instruction;
    instructions_changed((uintptr_t)code, (uintptr_t)(code + 1));
}

static void replace_by_jump(uint32_t *code, const uint32_t *to) {
    replace(code, branch(JUMP, code, (uintptr_t)to));
}

/* Returns where the instruction at `code` goes, or null if it is not of this kind: JUMP or CALL. */
static uint32_t *branch_target(uint32_t kind, const uint32_t *code) {
    const int operation_bits = 6;
    if (*code >> (32 - operation_bits) != kind >> (32 - operation_bits)) {
        return NULL;
    }
    return (uint32_t *)code + ((int32_t)(*code << operation_bits) >> operation_bits);
}

static uint32_t *jump_target(const uint32_t *code) {
    return branch_target(JUMP, code);
}

/* Returns whether an instruction is ret, retaa or retab. */
static bool is_return(uint32_t instruction) {
    return instruction >> 16 == RET >> 16;
}

/* Returns whether the process is known to have no other thread. A dormant runtime has only glibc's
 * word for that. */
static bool is_only_thread(void) {
    extern char __libc_single_threaded __attribute__((weak));
    if (!IMAGE.base_block) {
        return !PROCESS && &__libc_single_threaded && __libc_single_threaded;
    }
    if (PROCESS->shared_pointers[0]) {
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

/* Returns whether this is an entry site whose switch has not yet been changed. */
static bool site_is_replaceable(uintptr_t site_end) {
    const uint32_t *end = (const uint32_t *)site_end;
    return end[ENTRY_SWITCH] == NOP && end[ENTRY_SWITCH - 1] == LOAD_OWN_COUNTERS &&
           end[ENTRY_SWITCH + 1] == KEEP_RETURN_ADDRESS;
}

/* Returns whether an entry site starts with GCC's jump past the thread pointer. */
static bool has_prefix(const uint32_t *end) {
    return end[ENTRY_PREFIX] ==
           branch(JUMP, end + ENTRY_PREFIX, (uintptr_t)(end + ENTRY_SWITCH + 1));
}

/* On aarch64 no two sites share a word of the shadow, because a site is longer than 16 bytes. */
static bool site_has_neighbour(uintptr_t site_end, Range code) {
    (void)site_end;
    (void)code;
    return false;
}

/* On aarch64 an inline counter is named by its offset in the thread's counters. */
static int32_t counter_operand(size_t offset) {
    return (int32_t)offset;
}

/* Makes an entry site add to the inline counter at `offset`. The new switch is itself a check: a
 * thread that has no counters yet goes on to the hook. */
static void site_make_counter(uintptr_t site_end, size_t offset) {
    const int offset_shift = 10;
    uint32_t *end = (uint32_t *)site_end;
    uint32_t operand = (uint32_t)(offset / sizeof(uint64_t)) << offset_shift;
    /* No thread runs the counter until the switch leads to it, so the counter is written first. */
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

/* Returns the tail call that follows the tail site at `code`, or null if no such site starts
 * there. */
static const uint32_t *after_tail_site(const uint32_t *code, Range function) {
    const uint32_t *push = code;
    while (within(function, (uintptr_t)push) && *push == NOP && push < code + SLED_WORDS) {
        push++;
    }
    const uint32_t *site = push - 1;
    bool is_site = push > code && within(function, (uintptr_t)(site + TAIL_PAST)) &&
                   is_hook((uintptr_t)branch_target(CALL, site + TAIL_CALL), HOOK_TAIL_CALL);
    return is_site ? site + TAIL_PAST : NULL;
}

/* Takes out a function's exit hooks. GCC's tail sites come after the function's own code, so the
 * jumps to them are met first, while the sites can still be recognised. The `callers` mode keeps
 * the sites of tail calls. */
static void exits_disconnect(Range function) {
    for (uint32_t *code = (uint32_t *)function.start; (uintptr_t)code < function.end; code++) {
        const uint32_t *target = jump_target(code);
        const uint32_t *last = after_tail_site(target ? target : code, function);
        if (is_hook((uintptr_t)target, HOOK_EXIT)) {
            replace_by_exit(code, (const uint32_t *)(uintptr_t)__instrument_return);
        } else if (last && (is_return(*last) || !IMAGE.counts_callers)) {
            replace_by_exit(code, last);
        }
    }
}

/* Returns whether this is an entry site that a dormant image can still remove. */
static bool site_can_be_removed(uintptr_t site_end) {
    return site_is_replaceable(site_end);
}

/* Makes an entry site jump past itself, and removes all the exit hooks in `extent`, which is the
 * function's code. */
static void site_remove(uintptr_t site_end, Range extent) {
    uint32_t *end = (uint32_t *)site_end;
    replace_by_jump(end + ENTRY_SWITCH, end + ENTRY_PAST);
    if (has_prefix(end)) {
        replace_by_jump(end + ENTRY_PREFIX, end + ENTRY_PAST);
    }
    exits_disconnect(extent);
}

/* Returns whether a sled is not yet connected, so that it still starts with a jump over itself. In
 * a dormant build, the link has made an exit's sled start with the return or jump that follows. */
static bool sled_is_idle(const uint8_t *sled, SledKind kind) {
    const uint32_t *code = (const uint32_t *)sled, *last = code + SLED_WORDS;
    if (*code == (JUMP | SLED_WORDS)) {
        return true;
    }
    bool is_like_last = jump_target(last) ? jump_target(code) == jump_target(last) : *code == *last;
    return kind != SLED_ENTRY && code[1] == NOP && is_like_last;
}

/* Returns how many bytes a tail site has pushed when it is about to run the instruction at `pc`. */
static int32_t bytes_pushed_by_tail_site(uintptr_t pc, Range function) {
    const size_t pushed_words = 3; /* the mov, the call and the pop */
    for (size_t words = 1; words <= pushed_words; words++) {
        const uint32_t *push = (const uint32_t *)pc - words;
        if (within(function, (uintptr_t)push) &&
            within(function, (uintptr_t)(push + pushed_words)) && push[0] == PUSH_SCRATCH &&
            push[1] == KEEP_RETURN_ADDRESS && push[3] == POP_SCRATCH) {
            return 2 * sizeof(uintptr_t);
        }
    }
    return 0;
}

/* Writes a site over a sled. Returns false if the hooks are too far away. */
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
        uint32_t call = branch(CALL, code + SLED_WORDS - 2, (uintptr_t)__instrument_tail);
        const uint32_t site[SLED_WORDS] = {
            NOP, NOP, NOP, NOP, PUSH_SCRATCH, KEEP_RETURN_ADDRESS, call, POP_SCRATCH};
        memcpy(code, site, sizeof(site));
    }
    return true;
}
