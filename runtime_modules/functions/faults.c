/* Recovers from faults in the runtime's own code. Such a fault means that something the runtime
 * relies on was taken away unseen: its file, the GS register or the time stamp counter. Recording
 * then stops, and the program goes on. */
#include "functions.h"

/* Returns the place of one of the interrupted code's registers. `offset` is a CONTEXT_ constant. */
static uintptr_t *saved_register(void *context, size_t offset) {
    return (uintptr_t *)((char *)context + offset);
}

/* Recovers from a store to the profile file, which faults if the file was cut short, or if the disk
 * has no room for a hole in it. The page is replaced by zeros. Returns false for any other
 * address. */
static bool recover_from_bus_error(uintptr_t address) {
    if (!is_in_file(address)) {
        return false;
    }
    const FileHeader *header = PROCESS->file.header;
    struct stat status;
    long error = SYSCALL(newfstatat, AT_FDCWD, PROCESS->path, &status, 0);
    uint64_t size = error ? UINT64_MAX : (uint64_t)status.st_size;
    bool is_whole = size >= FIRST_EXTENT && is_readable((uintptr_t)header) && !file_was_emptied() &&
                    size >= header->file_size;
    stop_recording(is_whole ? STOP_FILE_CANNOT_GROW : STOP_FILE_EMPTIED, is_whole ? -ENOSPC : 0);
    return map_zeros_at((void *)round_down(address, PAGE_BYTES), PAGE_BYTES);
}

#ifdef MACHINE_X86_64
enum { CONTEXT_RDX = 136, CONTEXT_RAX = 144, CONTEXT_RCX = 152 };
/* In a hook's instruction that uses GS, the ModRM byte at BASE_AT names the base register. */
enum { BASE_MASK = 7, BASE_RCX = 1, BASE_AT = 3 };

/* The size of the one instruction with which core's C reads through GS: see core/x86_64.h. */
enum { OWN_BLOCK_WORD_SIZE = 4 };

__attribute__((visibility("hidden"))) extern void __instrument_just_return(void);

/* Makes a hook that faulted at `code` return to the program, with the registers that it had
 * borrowed. The top of x86_64.S says which those are. */
static void return_from_hook(void *context, const uint8_t *code) {
    const uintptr_t *borrowed = (const uintptr_t *)*saved_register(context, CONTEXT_SP);
    *saved_register(context, CONTEXT_RAX) = borrowed[-1];
    if (code[0] == PREFIX_GS && (code[BASE_AT] & BASE_MASK) == BASE_RCX) {
        *saved_register(context, CONTEXT_RCX) = borrowed[-2];
        *saved_register(context, CONTEXT_RDX) = borrowed[-3];
    }
    *saved_register(context, CONTEXT_PC) = (uintptr_t)__instrument_just_return;
}

/* Returns the size of the instruction at `code` if it is the runtime's and uses GS, or else 0.
 * Outside the hooks, that is an instruction in the runtime's C, or an inline counter. */
static size_t size_of_gs_use(const Object *object, const uint8_t *code) {
    if (site_end_for_stub((uintptr_t)code)) {
        return site_is_counter(code) ? SITE_SIZE : 0;
    }
    if (is_runtime_code((uintptr_t)code)) {
        return *code == PREFIX_GS ? OWN_BLOCK_WORD_SIZE : 0;
    }
    if (!object || !object->image || !within(object->code, (uintptr_t)code + sizeof(GUARD))) {
        return 0;
    }
    if (same_bytes(code, GUARD + GUARD_COUNT_AT, sizeof(GUARD) - GUARD_COUNT_AT)) {
        return GUARD_COUNT_SIZE;
    }
    bool is_ours =
        site_is_counter(code) && within((Range){counter_operand(0), counter_operand(WIDEST_BYTES)},
                                        *(const Unaligned32 *)(code + ADD_OPERAND_AT));
    return is_ours ? SITE_SIZE : 0;
}

/* Recovers if the program has turned the time stamp counter off, or has set GS, without a call to
 * libc. Returns false if the fault has another cause. */
static bool recover_from_segmentation_fault(void *context) {
    static const uint8_t read_counter[] = {0x0f, 0x31}; /* rdtsc */
    uintptr_t *pc = saved_register(context, CONTEXT_PC);
    const uint8_t *code = (const uint8_t *)*pc;
    const Object *object = object_known_at(*pc);
    if (is_runtime_code(*pc) && same_bytes(code, read_counter, sizeof(read_counter))) {
        stop_recording(STOP_CLOCK_TAKEN, 0);
        *saved_register(context, CONTEXT_RAX) = *saved_register(context, CONTEXT_RDX) = 0;
        *pc += sizeof(read_counter);
        return true;
    }
    bool is_in_hook = is_in_hooks(object, *pc);
    size_t size = is_in_hook ? 0 : size_of_gs_use(object, code);
    if ((!is_in_hook && !size) || !program_has_set_gs_base()) {
        return false;
    }
    bool may_hold_lock = !is_in_hook && is_runtime_code(*pc);
    stop_recording(STOP_GS_TAKEN, 0);
    if (is_in_hook) {
        return_from_hook(context, code);
    } else {
        *pc += size;
    }
    if (may_hold_lock) {
        *saved_register(context, CONTEXT_RAX) =
            0; /* The skipped read finds a block without an owner. */
    } else {
        inline_counters_remove();
    }
    return true;
}

/* Returns whether the runtime's own code can raise this signal. */
static bool can_be_runtime_fault(int number) {
    return number == SIGBUS || number == SIGSEGV;
}
#else
/* On aarch64 the runtime uses no register that the program can take away. */
static bool recover_from_segmentation_fault(void *context) {
    (void)context;
    return false;
}

static bool can_be_runtime_fault(int number) {
    return number == SIGBUS;
}
#endif

/* Returns true if the runtime caused this signal, and the interrupted code can now go on. */
static bool recover_from_fault(int number, const siginfo_t *info, void *context) {
    if (info->si_code <= 0) {
        return false; /* A process sent it, so it is no fault. */
    }
    if (number == SIGBUS) {
        return recover_from_bus_error((uintptr_t)info->si_addr);
    }
    return number == SIGSEGV && recover_from_segmentation_fault(context);
}
