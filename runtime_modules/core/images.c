/* An image (a program or a library) joins the process's recording as it loads, and leaves it. */
#include <link.h>

#include "core.h"

typedef struct dl_phdr_info Loaded;

extern int dl_iterate_phdr(int (*visit)(Loaded *, size_t, void *), void *data)
    __attribute__((weak));

/* Images find one another by a note, which takes no system call and works without /proc. */
#define IMAGE_NOTE_OWNER "instrument.image"

/* Each field is the distance from itself. */
typedef struct {
    int32_t image;
    int32_t start;
} ImageNote;

__asm__(".pushsection .note.instrument, \"a\", %note\n"
        ".balign 4\n"
        ".long 2f - 1f, 8, " TEXT_OF(STATE_VERSION) "\n"
                                                    "1: .asciz \"" IMAGE_NOTE_OWNER "\"\n"
                                                    "2: .balign 4\n"
                                                    ".long __instrument_image - .\n"
                                                    ".long __instrument_start - .\n"
                                                    ".popsection\n");

static const ImageNote *note_of(const Loaded *loaded) {
    const ImageNote *note = NULL;
    for (int i = 0; i < loaded->dlpi_phnum && !note; i++) {
        uint32_t size;
        if (loaded->dlpi_phdr[i].p_type == PT_NOTE) {
            note = find_note(loaded->dlpi_addr, &loaded->dlpi_phdr[i], STATE_VERSION,
                             IMAGE_NOTE_OWNER, &size);
        }
    }
    return note;
}

static uintptr_t target_of(const int32_t *field) {
    return (uintptr_t)field + (uintptr_t)(intptr_t)*field;
}

static void for_each_loaded(int (*visit)(Loaded *, size_t, void *), void *data) {
    if (dl_iterate_phdr) {
        dl_iterate_phdr(visit, data);
    }
}

/* The table in .eh_frame_hdr has two numbers for each function. */
static int count_functions(Loaded *loaded, size_t size, void *count) {
    (void)size;
    for (int i = 0; i < loaded->dlpi_phnum; i++) {
        if (loaded->dlpi_phdr[i].p_type == PT_GNU_EH_FRAME && note_of(loaded)) {
            *(size_t *)count += loaded->dlpi_phdr[i].p_memsz / (2 * sizeof(int32_t));
        }
    }
    return 0;
}

static int join_other_image(Loaded *loaded, size_t size, void *unused) {
    (void)size;
    (void)unused;
    const ImageNote *note = note_of(loaded);
    PROCESS = note ? ((Image *)target_of(&note->image))->process : NULL;
    return PROCESS != NULL;
}

/* One library's constructor may call into another whose constructor has not run. */
static int start_other_image(Loaded *loaded, size_t size, void *unused) {
    (void)size;
    (void)unused;
    const ImageNote *note = note_of(loaded);
    if (note) {
        Image *other = (Image *)target_of(&note->image);
        other->first_environment = IMAGE.first_environment;
        other->process = PROCESS;
        ((void (*)(void))target_of(&note->start))();
    }
    return 0;
}

static bool is_own_image(const Loaded *loaded) {
    return (uintptr_t)loaded->dlpi_phdr == (uintptr_t)&__ehdr_start + __ehdr_start.e_phoff;
}

/* What is loaded before the program starts is never unloaded. */
static int register_loaded(Loaded *loaded, size_t size, void *unused) {
    (void)size;
    (void)unused;
    if (starts_before_libraries() || is_own_image(loaded)) {
        SignalMask mask = lock();
        const char *name = loaded->dlpi_name ? loaded->dlpi_name : "";
        object_register_loaded(loaded->dlpi_addr, loaded->dlpi_phdr, loaded->dlpi_phnum, name);
        unlock(mask);
    }
    return 0;
}

static Object *own_object(bool is_first) {
    uintptr_t address = runtime_code().start;
    if (is_first && starts_before_libraries()) {
        for_each_loaded(register_loaded, NULL);
    }
    SignalMask mask = lock();
    Object *object = object_known_at(address);
    if (!object || !object->is_known_mapped) {
        object = object_load(address);
    }
    unlock(mask);
    if (!object) {
        for_each_loaded(register_loaded, NULL);
        object = object_known_at(address);
    }
    return object;
}

/* Finds the state that an earlier image made, or makes it. False if nothing is recorded. */
static bool process_join(void) {
    if (!PROCESS) {
        for_each_loaded(join_other_image, NULL);
    }
    if (!PROCESS && !IMAGE.is_program) {
        PROCESS = process_find_in_maps();
    }
    if (!PROCESS) {
        size_t function_count = 0;
        for_each_loaded(count_functions, &function_count);
        if (process_create(function_count) && (IMAGE.object = own_object(true))) {
            process_start(IMAGE.object);
        }
    } else if (PROCESS->mode != MODE_OFF && !PROCESS->has_stopped) {
        process_notice_fork();
        if (!(IMAGE.object = own_object(false))) {
            add_warning(WARNING_RECORDS_LOST);
        }
    }
    return IMAGE.object && PROCESS->mode != MODE_OFF && !PROCESS->has_stopped;
}

static void image_describe_self(void) {
    IMAGE.page_bytes = auxiliary_value(AT_PAGESZ) ? auxiliary_value(AT_PAGESZ) : SMALLEST_PAGE;
#ifdef MACHINE_AARCH64
    const int sve_bit = 22, sme_bit = 23;
    IMAGE.has_sve = auxiliary_value(AT_HWCAP) >> sve_bit & 1;
    IMAGE.has_sme = auxiliary_value(AT_HWCAP2) >> sme_bit & 1;
#endif
    IMAGE.is_program = auxiliary_value(AT_PHDR) == (uintptr_t)&__ehdr_start + __ehdr_start.e_phoff;
    IMAGE.is_permanent = IMAGE.is_program || is_linked_to_stay();
}

static bool image_join(void) {
    char room[SETTING_CAPACITY];
    /* An Android app may inherit AT_SECURE, from the change of SELinux domain that started zygote.
     */
    bool is_privileged = !ON_ANDROID && auxiliary_value(AT_SECURE);
    if (is_off(requested_mode(room)) || is_privileged || !process_join()) {
        return false;
    }
    IMAGE.signal_stack_bytes = PROCESS->signal_stack_bytes;
    Object *object = IMAGE.object;
    SignalMask mask = lock();
    object->is_known_mapped = true;
    object->image = &IMAGE;
    object->runtime_code[0] = runtime_code();
    object_prepare(PROCESS_ALLOCATOR, object);
    file_add_property("build.allow", INSTRUMENT_BUILD_ALLOW);
    file_add_property("build.block", INSTRUMENT_BUILD_BLOCK);
    PROCESS->live_images++;
    *process_state() = STATE_RUNNING;
    unlock(mask);
    return true;
}

/* Runs before the image's own constructors. The dynamic loader runs one of these at a time. */
WEAK_HIDDEN __attribute__((used, cold)) void __instrument_start(void) {
    if (IMAGE.started) {
        return;
    }
    IMAGE.started = true;
    bool was_asked = PROCESS;
    image_describe_self();
    if (!image_join()) {
        IMAGE.object = NULL;
        rest_modules();
        return;
    }
    if (start_modules() && thread_current()) {
        STORE_RELEASE(IMAGE.base_block, PROCESS->base_block);
    }
    if (!was_asked) {
        for_each_loaded(start_other_image, NULL);
    }
}

/* For early.S, which starts a program before the constructors of its libraries. */
WEAK_HIDDEN void __instrument_start_early(int count, char **arguments, char **environment) {
    (void)count;
    (void)arguments;
    IMAGE.first_environment = environment;
    __instrument_start();
}

/* Runs after the image's own destructors. Its hooks stay on: at exit, other threads and other
 * images' destructors may still call into it. */
static void image_stop(void) {
    if (!IMAGE.object || IMAGE.has_ended) {
        return;
    }
    IMAGE.has_ended = true;
    STORE_RELEASE(IMAGE.object->is_known_mapped, IMAGE.is_permanent);
    if (__atomic_sub_fetch(&PROCESS->live_images, 1, __ATOMIC_RELAXED) == 0) {
        process_set_state(STATE_EXITED);
    }
}

__attribute__((used, section(".init_array.00001"))) static void (*image_start_entry)(void) =
    __instrument_start;
__attribute__((used,
               section(".fini_array.00001"))) static void (*image_stop_entry)(void) = image_stop;
