/* Deals with images of other releases in this process.
 *
 * Releases with different states cannot share one, and cannot record side by side either: each
 * would take the same register, or the same word at the thread pointer, to find its counters. So
 * only the first to start records, and the profile says that the other's calls are missing:
 *
 *   - If this release is first, it notes a warning when it meets an image of another. It
 *     looks at all that are loaded when it starts, and at a later one when a sample or a stack
 *     walk first finds its code.
 *   - If another is first, this one leaves a profile that has stopped: see process.c.
 *
 * Android and the portable hooks use neither that register nor that word, so there both record. */
#include "core.h"

#if defined(__ANDROID__) || defined(MACHINE_PORTABLE)
#define RELEASES_CONFLICT false
#else
#define RELEASES_CONFLICT true
#endif

/* The image of every release has the first of these notes, which note.c writes. Only an image that
 * can share this state has the second with the type STATE_VERSION: see image_notes.c. */
#define NOTE_OWNER "instrument"
enum { NOTE_TYPE_RUNTIME = 0x49500001 };
#define IMAGE_NOTE_OWNER "instrument.image"

/* Returns whether the JSON in an image's note says that it records only if INSTRUMENT_MODE asks. */
static bool is_dormant_build(const char *json, size_t size) {
    static const char dormant[] = "\"default_mode\": \"off\"";
    for (size_t at = 0; at + sizeof(dormant) <= size; at++) {
        if (starts_with(json + at, dormant)) {
            return true;
        }
    }
    return false;
}

/* Adds a warning if a segment of notes is that of another release's image, whose calls would have
 * been recorded. */
static void warn_of_other_release(uintptr_t bias, const Elf64_Phdr *notes) {
    uint32_t json_size;
    uint32_t unused;
    const char *json = find_note(bias, notes, NOTE_TYPE_RUNTIME, NOTE_OWNER, &json_size);
    if (!RELEASES_CONFLICT || !json ||
        find_note(bias, notes, STATE_VERSION, IMAGE_NOTE_OWNER, &unused)) {
        return;
    }
    if (PROCESS->wakes_dormant_images || !is_dormant_build(json, json_size)) {
        add_warning(WARNING_OTHER_RELEASE);
    }
}

/* Keeps images of the first release from starting after this one. On x86-64 they see that the GS
 * register is taken, but on aarch64 they would go ahead, and both releases would count in the
 * other's counters. They look for their state in a mapping with this name, and stay off if it is
 * all zeros. */
static void keep_first_release_off(void) {
#if defined(MACHINE_AARCH64) && !defined(__ANDROID__)
    const int close_on_exec = 1; /* MFD_CLOEXEC */
    long fd = SYSCALL(memfd_create, "instrument-home-3", close_on_exec);
    if (fd < 0) {
        return;
    }
    /* The file needs one byte, or reading its page would raise SIGBUS. */
    if (file_size_limit() > 0 && SYSCALL(pwrite64, fd, "", 1, 0) == 1) {
        map(NULL, PAGE_BYTES, MAP_PRIVATE, fd, 0);
    }
    SYSCALL(close, fd);
#endif
}
