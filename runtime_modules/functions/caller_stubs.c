/* Gives the hot pairs of the `callers` mode inline counters, on x86-64. callers.c says what a pair
 * is. Each gets a stub, which counts a call and goes on to the callee's body, past its site:
 *
 *     stub     cmpl $LOW_HALF, (%rsp)
 *       miss:  jne hook                    or, once there is one, the next stub
 *              cmpl $HIGH_HALF, 4(%rsp)
 *              jne miss
 *       count: addq $1, %gs:counter
 *              jmp body
 *
 * A direct call or tail call is diverted straight to `count`. For any other, as through a pointer
 * or from another object, the callee's site jumps to a chain of stubs. Each of those compares the
 * return address with its own, and a call that matches none comes back to the hook:
 *
 *     site     jmp first_stub
 *       hook:  call __fentry__
 *       body:
 *
 * Each change is one store within an aligned block, which is safe while other threads run there. */
#include "functions.h"

#ifdef MACHINE_X86_64
enum {
    HOT_PAIR_CALLS = 256, /* in one thread */
    LONGEST_STUB_CHAIN = 16,
    STUB_AREA_BYTES = 256 * 1024, /* for each object */
};

typedef struct __attribute__((packed, aligned(64))) {
    uint8_t compare_low[3];
    uint32_t low_half;
    uint8_t jump_on_miss[2];
    volatile int32_t miss_distance;
    uint8_t compare_high[4];
    uint32_t high_half;
    uint8_t jump_to_miss[2];
    Site count;
    uint8_t jump_to_body[CALL_SIZE];

    /* The rest is data: the branch that has been diverted here, if any, and its former bytes. */
    uintptr_t branch;
    uint8_t former[CALL_SIZE];
} CallerStub;

static const CallerStub STUB_CODE = {
    .compare_low = {0x81, 0x3c, 0x24},
    .jump_on_miss = {0x0f, 0x85},
    .compare_high = {0x81, 0x7c, 0x24, 0x04},
    .jump_to_miss = {0x75,
                     (uint8_t)(offsetof(CallerStub, jump_on_miss) - offsetof(CallerStub, count))},
};

static uintptr_t site_end_for_stub(uintptr_t pc) {
    if (PROCESS->mode != MODE_CALLERS) {
        return 0;
    }
    for (const Object *object = LOAD_ACQUIRE(PROCESS->objects); object; object = object->next) {
        if (within(object->stubs, pc)) {
            const CallerStub *stub = (const CallerStub *)round_down(pc, sizeof(CallerStub));
            return relative_to(stub->jump_to_body + CALL_SIZE);
        }
    }
    return 0;
}

/* Returns the first stub of a site's chain, or null. A detour of the heap module's looks alike. */
static CallerStub *first_stub_of(const Object *object, uintptr_t site_end) {
    const uint8_t *site = (const uint8_t *)site_end - SITE_SIZE;
    uintptr_t target = *site == OPCODE_JUMP ? relative_to(site + CALL_SIZE) : 0;
    return within(object->stubs, target) ? (CallerStub *)target : NULL;
}

/* Returns the length of a site's chain. `last` gets its last stub, or null. */
static size_t stub_chain_of(const Object *object, uintptr_t site_end, CallerStub **last) {
    size_t length = 0;
    *last = NULL;
    uintptr_t next = (uintptr_t)first_stub_of(object, site_end);
    for (; within(object->stubs, next); length++) {
        *last = (CallerStub *)next;
        next = relative_to((*last)->compare_high);
    }
    return length;
}

/* Sets where a stub goes on to, when the return address is not its own. */
static void stub_set_next(CallerStub *stub, uintptr_t next) {
    stub->miss_distance = (int32_t)(next - (uintptr_t)stub->compare_high);
}

/* Returns whether stubs may count a function's calls. Without the lock, a yes may be wrong. */
static bool may_have_stubs(const Frame *function) {
    const Object *object = function->object;
    if (!MAY_PATCH || object->refuses_stubs || LOAD_ACQUIRE(function->patch_state) != PATCHED ||
        (object->entry_points && must_check_owner(function))) {
        return false;
    }
    uintptr_t site_end = site_end_of(function);
    bool is_usual = site_is_replaceable(site_end) && !bytes_pushed_at(site_end) &&
                    !guard_of(site_end, object->code);
    return is_usual || first_stub_of(object, site_end);
}

/* Returns the place for an object's next stub, or null. Needs the lock. */
static CallerStub *stub_room(Object *object) {
    if (!object->stubs.start) {
        uintptr_t area = (uintptr_t)map_near(object->code.start, STUB_AREA_BYTES);
        STORE_RELEASE(object->stubs.start, area); /* first, so that the range stays empty */
        STORE_RELEASE(object->stubs.end, area);
    }
    bool has_room = object->stubs.end - object->stubs.start < STUB_AREA_BYTES;
    return has_room && is_near(object->code.end, object->stubs.start)
               ? (CallerStub *)object->stubs.end
               : NULL;
}

/* Writes a stub for the calls of `callee` that a cached pair stands for. `branch` is the one that
 * will be diverted to it, or 0. Returns null if it cannot. Needs the lock. */
static CallerStub *stub_create(const Frame *callee, const CallCacheEntry *pair, uintptr_t branch) {
    if (PROCESS->has_stopped || must_check_owner(callee) || !may_have_stubs(callee)) {
        return NULL;
    }
    Object *object = callee->object;
    CallerStub *stub = stub_room(object);
    size_t counter = stub ? caller_counter_assign(pair->count) : 0;
    Range place = {(uintptr_t)stub, (uintptr_t)(stub + 1)};
    if (!counter || !code_make_writable(place)) {
        object->refuses_stubs = true;
        return NULL;
    }
    memcpy(stub, &STUB_CODE, sizeof(*stub));
    stub->low_half = (uint32_t)pair->caller;
    stub->high_half = (uint32_t)(pair->caller >> 32);
    stub_set_next(stub, site_end_of(callee) - CALL_SIZE);
    stub->count = with_operand(ADD_ONE, ADD_OPERAND_AT, counter_operand(counter));
    write_jump(stub->jump_to_body, site_end_of(callee));
    stub->branch = branch;
    memcpy(stub->former, (const void *)branch, branch ? CALL_SIZE : 0);
    code_make_read_only(place);
    STORE_RELEASE(object->stubs.end, place.end);
    return stub;
}

/* Returns whether one store can replace the five-byte instruction at `branch`. */
static bool is_divertible(uintptr_t branch) {
    return round_down(branch, FETCH_BLOCK) == round_down(branch + CALL_SIZE - 1, FETCH_BLOCK);
}

/* Replaces some bytes that lie in one block. Returns false if code may not be changed. */
static bool code_replace(uintptr_t start, const void *bytes, size_t size) {
    Range place = {start, start + size};
    if (!code_make_writable(place)) {
        return false;
    }
    block_replace(start, bytes, size);
    code_make_read_only(place);
    return true;
}

/* Makes the five bytes at `branch` a call or a jump to `target`. Needs the lock. */
static void divert(Object *object, uintptr_t branch, uint8_t opcode, const void *target) {
    uint8_t code[CALL_SIZE] = {opcode};
    *(Unaligned32 *)(code + 1) = (int32_t)((uintptr_t)target - (branch + CALL_SIZE));
    object->refuses_stubs |= !code_replace(branch, code, sizeof(code));
}

/* Puts a stub at the end of a site's chain. Needs the lock. */
static void stub_chain_add(Object *object, uintptr_t site_end, const CallerStub *stub) {
    CallerStub *last;
    stub_chain_of(object, site_end, &last);
    Range place = {(uintptr_t)last, (uintptr_t)last + sizeof(*last)};
    if (!last) {
        divert(object, site_end - SITE_SIZE, OPCODE_JUMP, stub);
    } else if (code_make_writable(place)) {
        stub_set_next(last, (uintptr_t)stub);
        code_make_read_only(place);
    }
}

/* Returns whether a jump to `target` has the same effect as one past the function's site. */
static bool only_enters(const Frame *function, uintptr_t target) {
    return target == function_range(function).start &&
           site_end_of(function) - (uintptr_t)after_landing_pad(target) <= SLED_SIZE;
}

/* Returns the running hook's entry in the call cache, if its pair is hot. */
static const CallCacheEntry *hot_pair(const Thread *thread, const uintptr_t *hook_stack) {
    const CallCacheEntry *pair = pair_find(thread, hook_stack[0], hook_stack[1]);
    return pair && *pair->count >= HOT_PAIR_CALLS ? pair : NULL;
}

/* Returns the call that has entered `function`, if it can be diverted, or else 0. */
static uintptr_t direct_call_of(const Frame *function, uintptr_t return_address) {
    uintptr_t call = return_address - CALL_SIZE;
    bool is_direct =
        holds_bytes(function->object->code, return_address - LONGEST_CALL, LONGEST_CALL) &&
        only_enters(function, call_before(return_address).target);
    return is_direct && is_divertible(call) ? call : 0;
}

static void caller_stub_offer(const Thread *thread, Frame *function, const uintptr_t *hook_stack) {
    Object *object = function->object;
    CallerStub *last;
    bool has_way = direct_call_of(function, hook_stack[1]) ||
                   stub_chain_of(object, hook_stack[0], &last) < LONGEST_STUB_CHAIN;
    if (!has_way || !hot_pair(thread, hook_stack) || !may_have_stubs(function)) {
        return;
    }
    /* Another thread may have come first, and a signal handler may have evicted the pair. */
    SignalMask mask = lock();
    const CallCacheEntry *pair = hot_pair(thread, hook_stack);
    uintptr_t call = direct_call_of(function, hook_stack[1]);
    CallerStub *stub = pair ? stub_create(function, pair, call) : NULL;
    if (stub && call) {
        divert(object, call, OPCODE_CALL, &stub->count);
    } else if (stub) {
        stub_chain_add(object, hook_stack[0], stub);
    }
    unlock(mask);
}

/* Does the same for the tail hook's pair, whose jump always has the same target. The call of the
 * hook is diverted to a stub, or else taken out if the callee's object has no hooks. */
static void tail_stub_offer(const Thread *thread, const uintptr_t *hook_stack) {
    const CallCacheEntry *pair = hot_pair(thread, hook_stack);
    const Rule *rule = pair ? rule_known_in(IMAGE.object, hook_stack[0] - 1) : NULL;
    if (!MAY_PATCH || !rule || IMAGE.object->refuses_stubs ||
        LOAD_ACQUIRE(rule->frame->patch_state) != PATCHED) {
        return;
    }
    uintptr_t site = hook_stack[0] - CALL_SIZE;
    uintptr_t target = pair->target;
    const Object *object = object_last_seen_at(target);
    const Frame *callee = object == IMAGE.object ? function_starting_at(target) : NULL;
    bool is_needless = object && !object->image;
    if (!is_needless &&
        !(callee && is_divertible(site) && may_have_stubs(callee) && only_enters(callee, target))) {
        return;
    }
    SignalMask mask = lock();
    pair = hot_pair(thread, hook_stack);
    if (pair && pair->target == target && calls((const uint8_t *)site, HOOK_TAIL_CALL)) {
        const uint8_t opcode = OPCODE_TEST_EAX;
        CallerStub *stub = is_needless ? NULL : stub_create(callee, pair, site);
        if (stub) {
            divert(IMAGE.object, site, OPCODE_JUMP, &stub->count);
        } else if (is_needless && !code_replace(site, &opcode, sizeof(opcode))) {
            IMAGE.object->refuses_stubs = true;
        }
    }
    unlock(mask);
}

/* The tail hook's fast path ends here now and then, after it has counted its pair. */
WEAK_HIDDEN void __instrument_offer_tail_stub(const uintptr_t *hook_stack) {
    const Thread *thread = thread_if_bound();
    if (thread) {
        tail_stub_offer(thread, hook_stack);
        end_call_if_timed(thread, hook_stack);
    }
}

static bool caller_stubs_disconnect(Object *object) {
    bool is_done = true;
    for (const Frame *frame = object->patched; frame; frame = frame->next_patched) {
        if (first_stub_of(object, site_end_of(frame))) {
            is_done &= code_replace(site_end_of(frame) - SITE_SIZE, &PADDED_CALL, CALL_SIZE);
        }
    }
    const CallerStub *stub = (const CallerStub *)object->stubs.start;
    for (; (uintptr_t)stub < object->stubs.end; stub++) {
        if (stub->branch && !same_bytes((const void *)stub->branch, stub->former, CALL_SIZE)) {
            is_done &= code_replace(stub->branch, stub->former, CALL_SIZE);
        }
    }
    return is_done;
}

/* Drops the stubs that an object had before it was unloaded. Needs the lock. */
static void caller_stubs_forget(Object *object) {
    uintptr_t area = object->stubs.start;
    if (area) {
        STORE_RELEASE(object->stubs.end, 0);
        STORE_RELEASE(object->stubs.start, 0);
        SYSCALL(munmap, area, STUB_AREA_BYTES);
    }
    object->refuses_stubs = false;
}
#else
static uintptr_t site_end_for_stub(MAYBE_UNUSED uintptr_t pc) {
    return 0;
}

static void caller_stub_offer(MAYBE_UNUSED const Thread *thread, MAYBE_UNUSED Frame *function,
                              MAYBE_UNUSED const uintptr_t *hook_stack) {
}

static void caller_stubs_forget(MAYBE_UNUSED Object *object) {
}
#endif
