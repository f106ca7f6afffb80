/* Keeps the runtime's code valid after its library is unloaded. Code that stays mapped for the life
 * of the process is called resident.
 *
 * Signal handlers, fork handlers and the table for modules must stay valid after dlclose, even for
 * a thread that is inside one at that moment. So a library that can be unloaded hands out addresses
 * in a private copy of the runtime.
 *
 * assemble.sh puts all code and constants between two labels. The only other thing that this code
 * addresses is the Image, which is copied to the same distance from it. So the runtime can have no
 * other static variable, and resident code must call nothing through the PLT or the GOT. */
#include "core.h"

/* The generated runtime.S defines these. */
__attribute__((visibility("hidden"))) extern const char instrument_code_start[],
    instrument_code_end[];

/* Returns the addresses of this image's copy of the runtime's C code and constants. */
static Range runtime_code(void) {
    return (Range){(uintptr_t)instrument_code_start, (uintptr_t)instrument_code_end};
}

/* The linker defines this as the image's own ELF header. Its address is null if a linker script has
 * left the header out of the program's memory. Then the runtime does not start. */
WEAK_HIDDEN extern const Elf64_Ehdr __ehdr_start;

/* Returns the address of this image's segment of a type, or null. */
static const void *own_segment(uint32_t type) {
    return segment_of((uintptr_t)&__ehdr_start, type);
}

/* Returns whether this image was linked with -z nodelete, so that dlclose leaves it mapped. */
static bool is_linked_to_stay(void) {
    return dynamic_entry(own_segment(PT_DYNAMIC), DT_FLAGS_1) & DF_1_NODELETE;
}

#if MAY_PATCH
/* Copies the code and the Image to private memory. Returns whether it could. */
static bool resident_copy_make(void) {
    Range code = runtime_code();
    Range image = {(uintptr_t)&IMAGE, (uintptr_t)(&IMAGE + 1)};
    uintptr_t start = round_down(code.start, PAGE_BYTES);
    uintptr_t code_end = round_up(code.end, PAGE_BYTES);
    uintptr_t image_start = round_down(image.start, PAGE_BYTES);
    if (image_start < code_end) {
        return false; /* the two need different pages, with the code first */
    }
    char *copy = map_if_possible(image.end - start);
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
    SYSCALL(munmap, code_end + distance, image_start - code_end); /* the gap between the two */
    IMAGE.resident_distance = distance;
    return true;
}
#else
static bool resident_copy_make(void) {
    return false;
}
#endif

/* Makes sure that this image has resident code: its own if it is never unloaded, or else a copy.
 * Returns false if it has none, and then RESIDENT() must not be used. */
static bool resident_prepare(void) {
    if (!IMAGE.has_resident_copy) {
        IMAGE.has_resident_copy = IMAGE.is_permanent || resident_copy_make();
    }
    return IMAGE.has_resident_copy;
}

/* Gives a function's resident address. Only code that runs in the image itself may use this. */
#define RESIDENT(function) ((__typeof__(&function))((uintptr_t)function + IMAGE.resident_distance))
