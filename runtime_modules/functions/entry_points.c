/* Finds the entry points of an image: the functions in which a thread may meet its first hook, if
 * the runtime did not see that thread start.
 *
 * On x86-64 such a thread uses its parent's counters until it meets a hook, which checks whose they
 * are. So an entry point must go on calling the hook, and gets no inline counter. The thread
 * arrives from code without hooks, by an exported name or by a pointer. So every function counts as
 * an entry point whose address is in the object's data, symbols or relocations, or is computed by
 * its code. */
#include "functions.h"

#ifdef MACHINE_X86_64
/* lea DISTANCE(%rip), REGISTER is an opcode, a ModRM byte and four bytes of distance. */
enum { OPCODE_LEA = 0x8d, ADDRESSING_MASK = 0xc7, RELATIVE_TO_PC = 0x05, LEA_SIZE = 6 };

/* Returns the number of an address's bit in Object.entry_points, which has one for each 16
 * bytes. */
static size_t entry_point_number(const Object *object, uintptr_t address) {
    return (address - object->code.start) >> SHADOW_SHIFT;
}

/* Marks an address as an entry point, if it is in the object's code. */
static void mark_entry_point(Object *object, uintptr_t address) {
    if (within(object->code, address)) {
        size_t number = entry_point_number(object, address);
        object->entry_points[number / 8] |= 1 << (number % 8);
    }
}

/* Marks each address that the code may compute. It tries every byte as the start of an instruction:
 * a false match only costs one function its inline counter. */
__attribute__((no_sanitize_address)) static void scan_code(Object *object, Range code) {
    for (uintptr_t at = code.start; at + LEA_SIZE <= code.end; at++) {
        const uint8_t *bytes = (const uint8_t *)at;
        if (bytes[0] == OPCODE_LEA && (bytes[1] & ADDRESSING_MASK) == RELATIVE_TO_PC) {
            mark_entry_point(object, at + LEA_SIZE + (uintptr_t)*(const Unaligned32 *)(bytes + 2));
        }
        if (!object->bias) { /* Code at a fixed address holds addresses as plain numbers. */
            mark_entry_point(object, (uint32_t)*(const Unaligned32 *)bytes);
        }
    }
}

/* Marks each address that the data may hold, whether or not it has been relocated. */
__attribute__((no_sanitize_address)) static void scan_words(Object *object, Range data) {
    const uintptr_t *word = (const uintptr_t *)round_up(data.start, sizeof(uintptr_t));
    for (; (uintptr_t)(word + 1) <= data.end; word++) {
        mark_entry_point(object, *word);
        mark_entry_point(object, *word + object->bias);
    }
}

/* Makes the bitmap of entry points for this image's object. Needs the lock. */
NOINLINE static void find_entry_points(Object *object) {
    object->entry_points =
        allocate(PROCESS_ALLOCATOR, entry_point_number(object, object->code.end) / 8 + 1);
    const Elf64_Phdr *segments = (const Elf64_Phdr *)((char *)&__ehdr_start + __ehdr_start.e_phoff);
    for (int i = 0; object->entry_points && i < __ehdr_start.e_phnum; i++) {
        uintptr_t start = object->bias + segments[i].p_vaddr;
        Range range = {start, start + segments[i].p_filesz};
        if (segments[i].p_type != PT_LOAD || !(segments[i].p_flags & PF_R)) {
            continue;
        }
        if (segments[i].p_flags & PF_X) {
            scan_code(object, range);
        }
        scan_words(object, range); /* Some linkers put tables in with the code. */
    }
}

/* Returns whether a function of this image must go on calling the entry hook. Needs the lock. */
static bool must_check_owner(const Frame *frame) {
    Object *object = frame->object;
    if (!PROCESS->has_unseen_threads) {
        return false;
    }
    if (!object->entry_points) {
        find_entry_points(object);
    }
    size_t number = entry_point_number(object, function_range(frame).start);
    return !object->entry_points || !frame->size || frame->called_from_outside ||
           ((object->entry_points[number / 8] >> (number % 8)) & 1);
}
#else
/* On aarch64 a new thread starts without counters, and an inline counter checks for that. */
static bool must_check_owner(const Frame *frame) {
    (void)frame;
    return false;
}
#endif
