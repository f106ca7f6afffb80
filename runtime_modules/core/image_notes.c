/* Lets the images (programs and libraries) that have the runtime find one another.
 *
 * The runtime's symbols are hidden, so each image has an ELF note that points to its Image and to
 * its constructor. Reading the notes takes no system call, and works without /proc. The note's type
 * is STATE_VERSION, so an image finds only those that it can share a state with. */
#include <link.h>

#include "core.h"

/* The dynamic loader's description of a loaded object. */
typedef struct dl_phdr_info Loaded;

extern int dl_iterate_phdr(int (*visit)(Loaded *, size_t, void *), void *data)
    __attribute__((weak));

#define QUOTED(text) #text
#define TEXT_OF(macro) QUOTED(macro)

/* The note's value. Each field is the distance from itself to its target, which needs no
 * relocation. */
typedef struct {
    int32_t image;
    int32_t start;
} ImageNote;

/* clang-format off */
__asm__(".pushsection .note.instrument, \"a\", %note\n"
        ".balign 4\n"
        /* The size of the owner's name, the size of an ImageNote, and the type. */
        ".long 2f - 1f, 8, " TEXT_OF(STATE_VERSION) "\n"
        "1: .asciz \"" IMAGE_NOTE_OWNER "\"\n"
        "2: .balign 4\n"
        ".long __instrument_image - .\n"
        ".long __instrument_start - .\n"
        ".popsection\n");
/* clang-format on */

/* Returns a loaded object's next note after `previous`, or its first if that is null. It has one
 * for each copy of the runtime with this STATE_VERSION. Returns null after the last. */
static const ImageNote *next_image_note(const Loaded *loaded, const ImageNote *previous) {
    const ImageNote *note = NULL;
    for (int i = 0; i < loaded->dlpi_phnum && !note; i++) {
        uint32_t size;
        if (loaded->dlpi_phdr[i].p_type == PT_NOTE) {
            note = next_note(loaded->dlpi_addr, &loaded->dlpi_phdr[i], STATE_VERSION,
                             IMAGE_NOTE_OWNER, &size, previous);
        }
    }
    return note;
}

/* Returns the address that a field of an ImageNote points to. */
static uintptr_t target_of(const int32_t *field) {
    return (uintptr_t)field + (uintptr_t)(intptr_t)*field;
}

/* Returns the address of this image's program headers. */
static uintptr_t own_program_headers(void) {
    return (uintptr_t)&__ehdr_start + __ehdr_start.e_phoff;
}

/* Calls `visit` for each loaded object, until a call returns other than 0. The functions below are
 * such visitors. */
static void for_each_loaded(int (*visit)(Loaded *, size_t, void *), void *data) {
    if (dl_iterate_phdr && !lacks_libc()) {
        dl_iterate_phdr(visit, data);
        return;
    }
    /* Only this image is known. Its ELF header is at the start of its first loaded segment. */
    const Elf64_Phdr *segments = (const Elf64_Phdr *)own_program_headers();
    Loaded self = {.dlpi_phdr = segments, .dlpi_phnum = __ehdr_start.e_phnum};
    for (int i = 0; i < self.dlpi_phnum; i++) {
        if (maps_elf_header(&segments[i])) {
            self.dlpi_addr = (uintptr_t)&__ehdr_start - segments[i].p_vaddr;
        }
    }
    visit(&self, sizeof(self), data);
}

/* Adds an image's number of functions to `count`. The table in .eh_frame_hdr has two numbers for
 * each function. */
static int count_functions(Loaded *loaded, size_t size, void *count) {
    (void)size;
    for (int i = 0; i < loaded->dlpi_phnum; i++) {
        if (loaded->dlpi_phdr[i].p_type == PT_GNU_EH_FRAME && next_image_note(loaded, NULL)) {
            *(size_t *)count += loaded->dlpi_phdr[i].p_memsz / (2 * sizeof(int32_t));
        }
    }
    return 0;
}

/* Adds a warning if an object is an image of another release. */
static int check_release(Loaded *loaded, size_t size, void *unused) {
    (void)size;
    (void)unused;
    for (int i = 0; i < loaded->dlpi_phnum; i++) {
        if (loaded->dlpi_phdr[i].p_type == PT_NOTE) {
            warn_of_other_release(loaded->dlpi_addr, &loaded->dlpi_phdr[i]);
        }
    }
    return 0;
}

/* Takes the process's state from another image, and ends the search if that image has one. */
static int join_other_image(Loaded *loaded, size_t size, void *unused) {
    (void)size;
    (void)unused;
    const ImageNote *note = NULL;
    while (!PROCESS && (note = next_image_note(loaded, note))) {
        const Image *other = (const Image *)target_of(&note->image);
        PROCESS = other->process;
    }
    return PROCESS != NULL;
}

/* Gives another image the process's state, and starts it ahead of its turn. One library's
 * constructor may call into another library whose constructor has not run. */
static int start_other_image(Loaded *loaded, size_t size, void *unused) {
    (void)size;
    (void)unused;
    const ImageNote *note = NULL;
    while ((note = next_image_note(loaded, note))) {
        Image *other = (Image *)target_of(&note->image);
        other->first_environment = IMAGE.first_environment;
        other->entry_stack_pointer = IMAGE.entry_stack_pointer;
        other->process = PROCESS;
        void (*start)(void) = (void (*)(void))target_of(&note->start);
        start();
    }
    return 0;
}
