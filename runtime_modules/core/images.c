/* Joins an image (a program or a library) to the process's recording as it loads, and takes it out
 * as it unloads. */
#include "core.h"

/* These are bits of AT_HWCAP and AT_HWCAP2 on aarch64. */
enum { HWCAP_SVE_BIT = 22, HWCAP2_SME_BIT = 23 };

static bool is_own_image(const Loaded *loaded) {
    return (uintptr_t)loaded->dlpi_phdr == own_program_headers();
}

/* Registers this image from the dynamic loader's description. Early in a program's start it
 * registers every object, because what is loaded by then is never unloaded. */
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

/* Registers this image and returns its Object, or null. `is_first` says that this image has just
 * made the process's state. */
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
    if (!object) { /* the maps could not be read */
        for_each_loaded(register_loaded, NULL);
        object = object_known_at(address);
    }
    return object;
}

/* Finds the state that an earlier image made, or else makes it. Returns whether this image
 * records. */
static bool process_join(void) {
    if (!PROCESS) {
        for_each_loaded(join_other_image, NULL);
    }
    bool has_profile = false;
    if (!PROCESS && !IMAGE.is_program) {
        PROCESS = process_find_in_maps(&has_profile);
    }
    if (!PROCESS) {
        size_t function_count = 0;
        for_each_loaded(count_functions, &function_count);
        if (!process_create(function_count, has_profile)) {
            return false;
        }
        IMAGE.object = own_object(true);
        if (IMAGE.object) {
            process_start(IMAGE.object);
        }
        if (PROCESS->mode != MODE_OFF) {
            for_each_loaded(check_release, NULL);
        }
    } else if (PROCESS->mode != MODE_OFF && !PROCESS->has_stopped) {
        process_notice_fork();
        IMAGE.object = own_object(false);
        if (!IMAGE.object) {
            add_warning(WARNING_RECORDS_LOST);
        }
    }
    return IMAGE.object && PROCESS->mode != MODE_OFF && !PROCESS->has_stopped;
}

/* Fills in what an image must know about itself and the machine, whether it records or not. */
static void image_describe_self(void) {
    uintptr_t page_bytes = auxiliary_value(AT_PAGESZ);
    IMAGE.page_bytes = page_bytes ? page_bytes : SMALLEST_PAGE;
#ifdef MACHINE_AARCH64
    IMAGE.has_sve = (auxiliary_value(AT_HWCAP) >> HWCAP_SVE_BIT) & 1;
    IMAGE.has_sme = (auxiliary_value(AT_HWCAP2) >> HWCAP2_SME_BIT) & 1;
#endif
    IMAGE.is_program = auxiliary_value(AT_PHDR) == own_program_headers();
    IMAGE.is_permanent = IMAGE.is_program || is_linked_to_stay();
}

/* Adds this image to the process's recording. Returns false if it is not to record. */
static bool image_join(void) {
    char room[SETTING_CAPACITY];
    /* A setuid program is not recorded. But an Android app may have inherited AT_SECURE, from the
     * change of SELinux domain that started zygote. */
    bool is_privileged = !ON_ANDROID && auxiliary_value(AT_SECURE);
    if (is_off(requested_mode(room)) || is_privileged || !process_join()) {
        return false;
    }
    IMAGE.signal_stack_bytes = PROCESS->signal_stack_bytes;
    Object *object = IMAGE.object;
    SignalMask mask = lock();
    object->is_known_mapped = true;
    IMAGE.code = runtime_code();
    IMAGE.next_copy = object->image;
    STORE_RELEASE(object->image,
                  &IMAGE); /* after its fields, since signal handlers read the list */
    object_prepare(PROCESS_ALLOCATOR, object);
    file_add_property("build.allow", INSTRUMENT_BUILD_ALLOW);
    file_add_property("build.block", INSTRUMENT_BUILD_BLOCK);
    PROCESS->live_images++;
    *process_state() = STATE_RUNNING;
    unlock(mask);
    return true;
}

/* Starts the runtime in this image, before the image's own constructors. The dynamic loader runs
 * one constructor at a time, so no two threads are here at once. */
WEAK_HIDDEN __attribute__((used, cold)) void __instrument_start(void) {
    if (IMAGE.started || !&__ehdr_start) {
        return;
    }
    IMAGE.started = true;
    bool is_started_by_other_image = PROCESS != NULL;
    image_describe_self();
    if (!image_join()) {
        IMAGE.object = NULL;
        disable_modules();
        return;
    }
    if (start_modules() && thread_current()) {
        STORE_RELEASE(IMAGE.base_block, PROCESS->base_block); /* this turns the hooks on */
        STORE_RELEASE(PROCESS->lock_gate.base_block, PROCESS->base_block);
    }
    if (!is_started_by_other_image) {
        /* Until an image has joined, a sample would take its runtime for the program's code. */
        SignalMask mask = block_signals();
        for_each_loaded(start_other_image, NULL);
        restore_signals(mask);
    }
}

/* Starts the runtime in a program before the constructors of its libraries run, when libc may not
 * have set `environ` yet. functions/early.S has the loader call this. */
WEAK_HIDDEN void __instrument_start_early(int count, char **arguments, char **environment) {
    (void)count;
    if (!dl_iterate_phdr) { /* Every shared libc has this function. */
        IMAGE.entry_stack_pointer = (uintptr_t)(arguments - 1); /* where the kernel put `count` */
    }
    IMAGE.first_environment = environment;
    __instrument_start();
}

#ifndef MACHINE_PORTABLE
/* Starts the runtime in a static program that has no libc, before its entry point runs.
 * functions/entry.S calls this. The kernel has put on the stack the number of arguments, the
 * arguments, a null pointer and the environment. */
WEAK_HIDDEN void __instrument_start_without_libc(uintptr_t *stack) {
    if (!has_thread_pointer()) {
        set_thread_pointer(IMAGE.thread_words);
    }
    IMAGE.entry_stack_pointer = (uintptr_t)stack;
    IMAGE.first_environment = (char **)(stack + 1 + stack[0] + 1);
    __instrument_start();
}
#endif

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

/* With priority 1, these are the image's first constructor and its last destructor. */
typedef void (*InitFunction)(void);
__attribute__((used, section(".init_array.00001"))) static InitFunction image_start_entry =
    __instrument_start;
__attribute__((used, section(".fini_array.00001"))) static InitFunction image_stop_entry =
    image_stop;
