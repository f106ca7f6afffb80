/* Code that outlives its library.
 *
 * Signal handlers, fork handlers and the module table must stay valid after dlclose, even for a
 * thread that is inside one at that moment. So a library lends them from a private copy of the
 * runtime. resident.ld puts all code and constants between two labels; the only other thing that
 * this code addresses is the Image, which is copied to the same distance. It must call nothing
 * through the PLT or the GOT. */
#include "core.h"

__asm__(".pushsection .instrument.start, \"ax\", @progbits\n"
        "instrument_code_start:\n"
        ".popsection\n"
        ".pushsection .instrument.end, \"ax\", @progbits\n"
        "instrument_code_end: .byte 0\n"
        ".popsection\n");
__attribute__((visibility("hidden"))) extern const char instrument_code_start[],
    instrument_code_end[];

static Range runtime_code(void) {
    return (Range){(uintptr_t)instrument_code_start, (uintptr_t)instrument_code_end};
}

__attribute__((visibility("hidden"))) extern const Elf64_Ehdr __ehdr_start;

/* Where this image has its segment of a type, or null. */
static const void *own_segment(uint32_t type) {
    return segment_of((uintptr_t)&__ehdr_start, type);
}

static bool is_linked_to_stay(void) {
    return dynamic_entry(own_segment(PT_DYNAMIC), DT_FLAGS_1) & DF_1_NODELETE;
}

#if MAY_PATCH
static bool resident_copy_make(void) {
    Range code = runtime_code();
    Range image = {(uintptr_t)&IMAGE, (uintptr_t)(&IMAGE + 1)};
    uintptr_t start = round_down(code.start, PAGE_BYTES);
    uintptr_t code_end = round_up(code.end, PAGE_BYTES);
    uintptr_t image_start = round_down(image.start, PAGE_BYTES);
    char *copy = image_start >= code_end ? map_if_possible(image.end - start) : NULL;
    if (!copy) {
        return false;
    }
    uintptr_t distance = (uintptr_t)copy - start;
    memcpy((void *)(code.start + distance), (const void *)code.start, code.end - code.start);
    memcpy((void *)(image.start + distance), &IMAGE, sizeof(IMAGE));
    if (!protect((Range){code.start + distance, code.end + distance}, PROT_READ | PROT_EXEC)) {
        SYSCALL(munmap, copy, image.end - start);
        return false;
    }
    instructions_changed(code.start + distance, code.end + distance);
    SYSCALL(munmap, code_end + distance, image_start - code_end);
    IMAGE.resident_distance = distance;
    return true;
}
#else
static bool resident_copy_make(void) {
    return false;
}
#endif

/* False if this image has no code that it may lend. */
static bool resident_prepare(void) {
    IMAGE.has_resident_copy = IMAGE.has_resident_copy || IMAGE.is_permanent || resident_copy_make();
    return IMAGE.has_resident_copy;
}

/* The lasting address of a function. Only for code that runs in the image itself. */
#define RESIDENT(function) ((__typeof__(&function))((uintptr_t)function + IMAGE.resident_distance))
