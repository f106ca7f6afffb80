/* Reads where calls and tail calls go on aarch64, for tail_sites.c and tail_calls.c.
 * x86_64_branches.c defines the same names. */
#include "functions.h"

enum {
    LONGEST_STUB = 3 * WORD, /* bytes of an entry of the PLT that stub_slot() reads */
    TAIL_SITE_WORDS = 2,     /* how many words a tail site pushes around the call of its hook */
    HOOK_CALL_SIZE = WORD,
};

/* Returns the address that an adrp at `code` and the ldr after it load from. */
static uintptr_t address_loaded_at(const uint32_t *code) {
    /* The signed count of pages has its upper bits in bits 5 to 23, and its lower two in 29 and 30.
     * The offset is in bits 10 to 21, in units of eight bytes. */
    const intptr_t page = 4096;
    intptr_t pages = (intptr_t)((int32_t)(code[0] << 8) >> 13) * 4 + ((code[0] >> 29) & 3);
    uintptr_t offset = ((code[1] >> 10) & 0xfff) * sizeof(uintptr_t);
    return round_down((uintptr_t)code, page) + (uintptr_t)(pages * page) + offset;
}

/* Returns whether the code is: adrp x16, PAGE; and then `load`, with any offset. */
static bool loads_through_x16(const uint32_t *code, uint32_t load) {
    const uint32_t page_mask = 0x9f00001f, page_to_x16 = 0x90000010, load_mask = 0xffc003ff;
    return (code[0] & page_mask) == page_to_x16 && (code[1] & load_mask) == load;
}

/* Returns the slot of the GOT through which the PLT's entry at `address` jumps. Returns 0 if the
 * code there is something else. An entry starts: adrp x16, PAGE; ldr x17, [x16, OFFSET] */
static uintptr_t stub_slot(uintptr_t address) {
    const uint32_t *code = (const uint32_t *)address;
    code += *code == LANDING_PAD;
    return loads_through_x16(code, LOAD_COUNTER) ? address_loaded_at(code) : 0;
}

/* Returns where the call before a return address goes. */
static Branch call_before(uintptr_t return_address) {
    const uint32_t *call = (const uint32_t *)return_address - 1;
    return (Branch){.target = return_address % WORD ? 0 : (uintptr_t)branch_target(CALL, call)};
}

/* Returns where the call at `address` goes, or 0 if there is none. */
static uintptr_t hook_called_at(uintptr_t address) {
    return (uintptr_t)branch_target(CALL, (const uint32_t *)address);
}

/* Returns the jump that follows the call of the tail hook which ends at `site_end`. Returns 0 if
 * the function returns there. */
static uintptr_t tail_jump_after(uintptr_t site_end, Range function) {
    (void)function;
    const uint32_t *last = (const uint32_t *)site_end + 1; /* past the site's ldp */
    return is_return(*last) ? 0 : (uintptr_t)last;
}

/* Returns where the jump at `address` goes, if that does not depend on a register. */
static Branch jump_at(uintptr_t address) {
    return (Branch){.target = (uintptr_t)jump_target((const uint32_t *)address)};
}

/* Returns where the jump at `address` is about to go by way of a register, or 0. The tail site has
 * saved x16 and x17 above the hook's stack, and aarch64_registers.S the others in pairs below. */
static uintptr_t computed_target(uintptr_t address, const uintptr_t *hook_stack) {
    const uint32_t jump_mask = 0xfffffc1f, jump_by_register = 0xd61f0000;
    uint32_t jump = *(const uint32_t *)address;
    int number = (jump >> 5) & 31;
    if ((jump & jump_mask) != jump_by_register || number > 18) {
        return 0;
    }
    if (number == 16 || number == 17) {
        return hook_stack[2 + number % 2];
    }
    int pair = number == 18 ? 8 : number / 2;
    return hook_stack[-4 - 2 * pair + number % 2];
}
