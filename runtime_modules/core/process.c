/* Makes the process's state and starts recording.
 *
 * Only an image's constructor runs this code, and never from the copy that resident.c makes. So it
 * may use libc, through weak references. */
#include "core.h"

/* The first word of a Process. Other memory is unlikely to hold it. */
#define STATE_MARK (GOLDEN_RATIO + STATE_VERSION)

#ifndef AT_MINSIGSTKSZ
#define AT_MINSIGSTKSZ 51
#endif

/* These are null where the link has no libc, or a static link does not otherwise need them. */
extern char **environ __attribute__((weak));
extern unsigned long getauxval(unsigned long type) __attribute__((weak));
extern int __register_atfork(void (*prepare)(void), void (*parent)(void), void (*child)(void),
                             void *owner) __attribute__((weak));
#ifndef __GLIBC__
extern int pthread_atfork(void (*prepare)(void), void (*parent)(void), void (*child)(void))
    __attribute__((weak));
#endif

/* Returns whether this image is a program that has not started a libc. Parts of one may be linked
 * into it all the same, so the runtime must not call what its weak references find. */
static bool lacks_libc(void) {
    return IMAGE.entry_stack_pointer != 0;
}

/* Returns a value from the auxiliary vector that the kernel gave the program, or 0. */
static unsigned long auxiliary_value(unsigned long type) {
    if (getauxval && !lacks_libc()) {
        return getauxval(type);
    }
    /* This is a static link, or one without libc. Nothing has run yet, so the vector still follows
     * the environment. */
    char **end = environment_in(&environ);
    if (!end) {
        return 0;
    }
    while (*end) {
        end++;
    }
    const Elf64_auxv_t *entry = (const Elf64_auxv_t *)(end + 1);
    while (entry->a_type != AT_NULL && entry->a_type != type) {
        entry++;
    }
    return entry->a_un.a_val;
}

/* Returns the value of INSTRUMENT_MODE, or else the build's default. */
static const char *requested_mode(char room[SETTING_CAPACITY]) {
    const char *mode = read_setting(environment_in(&environ), "INSTRUMENT_MODE", room);
    return mode ? mode : INSTRUMENT_DEFAULT_MODE;
}

/* Returns the mode to record in. A value that names no mode, such as 1, only turns recording on, in
 * the mode that the build prefers. */
static Mode choose_mode(void) {
    char room[SETTING_CAPACITY];
    const char *mode = requested_mode(room);
    if (!is_word(mode, "exact") && !is_word(mode, "adaptive") && !is_word(mode, "callers")) {
        mode = INSTRUMENT_DEFAULT_MODE;
    }
    if (is_word(mode, "callers")) {
        return MODE_CALLERS;
    }
    return is_word(mode, "exact") ? MODE_EXACT : MODE_ADAPTIVE;
}

/* Sets PROCESS->program to the executable's file name, or to an Android app's package. */
static void name_program(void) {
    char *path = PROCESS->maps_buffer;
    long length = SYSCALL(readlinkat, AT_FDCWD, "/proc/self/exe", path, PATH_CAPACITY);
    path[length > 0 ? length : 0] = 0;
    if (ON_ANDROID && starts_with(after_last(path, '/'), "app_process")) {
        read_small_file("/proc/self/cmdline", path, PATH_CAPACITY); /* the package */
    }
    Text program = TEXT_IN(PROCESS->program);
    text_add_name(&program, after_last(path, '/'));
}

/* Returns whether this is a program that is starting before its libraries' constructors have run:
 * see __instrument_start_early(). */
static bool starts_before_libraries(void) {
    return IMAGE.is_program && IMAGE.first_environment;
}

/* Returns whether the process acts as another user or group than its real one. */
static bool has_changed_identity(void) {
    return SYSCALL(getuid, 0) != SYSCALL(geteuid, 0) || SYSCALL(getgid, 0) != SYSCALL(getegid, 0);
}

/* Returns the number after a label in the text of /proc/PID/status, or 0. */
static uint64_t status_field(const char *status, const char *label) {
    while (*status && !starts_with(status, label)) {
        status++;
    }
    if (!*status) {
        return 0;
    }
    status += length_of(label);
    return parse_number(&status, 10);
}

/* Returns whether a process is GDB or LLDB. Other tracers, such as strace, set no breakpoints. */
static bool is_debugger(uint64_t pid) {
    char path[KEY_CAPACITY];
    char name[KEY_CAPACITY];
    Text text = TEXT_IN(path);
    text_add(&text, "/proc/");
    text_add_number(&text, pid);
    text_add(&text, "/comm");
    return read_small_file(path, name, sizeof(name)) &&
           (starts_with(name, "gdb") || ends_with(name, "gdb\n") || starts_with(name, "lldb"));
}

/* Finds out about the process's other threads, its debugger and its seccomp filter. Returns the
 * number of threads, or 0 without /proc.
 *
 * Until it knows what a filter allows, it makes only system calls that the dynamic loader has made
 * already. */
static uint64_t process_inspect(void) {
    char *status = PROCESS->maps_buffer;
    if (!read_small_file("/proc/thread-self/status", status, sizeof(PROCESS->maps_buffer))) {
        return 0;
    }
    /* If none of the program's code has run, any other thread is an emulator's or a sanitizer's.
     * A static program, whose AT_BASE is 0, has no library that could have run. */
    bool is_first_code =
        starts_before_libraries() || (IMAGE.is_program && !auxiliary_value(AT_BASE));
    uint64_t threads = status_field(status, "\nThreads:\t");
    PROCESS->has_unseen_threads = !is_first_code && threads != 1;
    uint64_t tracer = status_field(status, "\nTracerPid:\t");
    PROCESS->is_debugged = tracer && is_debugger(tracer);
    /* Every Android app has a filter, which allows all that the runtime needs. */
    if (status_field(status, "\nSeccomp:\t") && !ON_ANDROID) {
        seccomp_try_inherited_filter();
    }
    return larger(threads, 1);
}

/* Finds the state that earlier images left, when all of them have been unloaded. The state lies
 * just before the first window of the profile file. Returns null if there is none.
 *
 * It sets `has_profile` if any profile is being written, which may be that of another release. */
static Process *process_find_in_maps(bool *has_profile) {
    char buffer[2 * PATH_CAPACITY];
    Maps maps;
    Process *found = NULL;
    Range before = {0, 0}; /* the previous mapping, if it could hold the state */
    if (!maps_open(&maps, buffer, sizeof(buffer))) {
        return NULL;
    }
    Mapping mapping;
    while (!found && maps_next(&maps, &mapping)) {
        Process *process = (Process *)(mapping.range.start - process_bytes());
        bool may_be_ours = ends_with(mapping.path, FORMAT_SUFFIX) ||
                           ends_with(mapping.path, FORMAT_SUFFIX " (deleted)");
        if (may_be_ours && within(before, (uintptr_t)process) && process->version == STATE_MARK) {
            found = process;
        }
        if (may_be_ours && mapping.writable) {
            *has_profile = true;
        }
        bool is_anonymous_data = mapping.writable && !mapping.inode;
        before = is_anonymous_data ? mapping.range : (Range){0, 0};
    }
    maps_close(&maps);
    return found;
}

/* Stores a hash of the program's arguments, by which `diff` tells whether two runs did the same
 * work. Their text may hold secrets. Only the start of a very long command line counts. Needs the
 * lock. */
static void add_arguments_hash(void) {
    long fd = SYSCALL(openat, AT_FDCWD, "/proc/self/cmdline", O_RDONLY | O_CLOEXEC);
    if (fd < 0) {
        return;
    }
    char *line = PROCESS->maps_buffer;
    long size = SYSCALL(read, fd, line, sizeof(PROCESS->maps_buffer));
    SYSCALL(close, fd);
    if (size <= 0) {
        return;
    }
    long start = 0; /* the first word only says by which path the program was called */
    while (start < size && line[start]) {
        start++;
    }
    char digits[KEY_CAPACITY];
    Text hash = TEXT_IN(digits);
    text_add_number(&hash, key_with_bytes(0, line + start, (size_t)(size - start)) >> 32);
    file_add_property("arguments", digits);
}

/* Creates the profile file and writes the run's properties. `binary` is this image's path. Returns
 * false if the process cannot record. Needs the lock. */
static bool process_open_profile(const char *binary) {
    FileHeader *header = &PROCESS->file.first_header;
    memcpy(header->magic, FORMAT_MAGIC, sizeof(header->magic));
    header->version = FORMAT_VERSION;
    header->header_size = sizeof(FileHeader);
    header->file_size = sizeof(FileHeader);
    header->used = sizeof(FileHeader);
    header->mode = choose_mode();
    header->pid = (uint32_t)PROCESS->pid;
    header->started_ns = clock_ns(CLOCK_REALTIME);
    header->first_tick = PROCESS->first_ticks;
    header->first_ns = PROCESS->first_ns;

    Identity self;
    identify_self(&self);
    name_program();
    if (!profile_create(binary, &self)) {
        return false;
    }
    death_time_start();
    clock_calibrate();
    file_add_property("mode", SETTING("INSTRUMENT_MODE"));
    file_add_property("label", SETTING("INSTRUMENT_LABEL"));
    file_add_property("test", SETTING("INSTRUMENT_TEST"));
    file_add_property("run.allow", SETTING("INSTRUMENT_ALLOW"));
    file_add_property("run.block", SETTING("INSTRUMENT_BLOCK"));
    file_add_property("run.watch", SETTING("INSTRUMENT_WATCH"));
    add_arguments_hash();
    if (!is_off(SETTING("INSTRUMENT_TIMELINE"))) {
        timeline_start();
    }
    if (lacks_libc()) {
        add_warning(WARNING_NO_LIBC);
    }
    PROCESS->root_frame = frame_create_named("marker", "[thread]");
    PROCESS->overflow_frame = frame_create_named("marker", "[further paths]");
    if (PROCESS->follows_other_release) {
        print_error("cannot record a library", "",
                    "another release of instrument is recording this program",
                    "build all its parts with one release");
        stop_recording(STOP_OTHER_RELEASE, 0);
    } else if (lacks_needed_call() || !PROCESS->tick_ns_q32) {
        stop_recording(STOP_SECCOMP, 0);
    }
#ifdef MACHINE_AARCH64
    if (has_guarded_control_stack()) {
        stop_recording(STOP_GUARDED_STACK, 0); /* see the entry hook in functions/aarch64.S */
    }
#endif
    return !PROCESS->has_stopped;
}

/* Registers the fork handlers. Where __register_atfork exists they get no owner, so that dlclose
 * does not remove them. */
static void watch_forks(void) {
    if (__register_atfork) {
        __register_atfork(RESIDENT(process_prepare_fork), NULL, RESIDENT(process_after_fork), NULL);
#ifndef __GLIBC__
    } else if (pthread_atfork) {
        pthread_atfork(RESIDENT(process_prepare_fork), NULL, RESIDENT(process_after_fork));
#endif
    }
}

/* Makes the process's state, with its mode off. Returns false if the process must not or cannot be
 * recorded. `function_count` is the number of functions that may have hooks. `has_profile` says
 * that another release is writing a profile. */
static bool process_create(size_t function_count, bool has_profile) {
    PROCESS = map_if_possible(process_bytes() + FIRST_WINDOW);
    if (!PROCESS) {
        return false;
    }
    PROCESS->version = STATE_MARK;
    PROCESS->always_true = true;
    PROCESS->unforked = &PROCESS->always_true;
    arena_fill(&PROCESS_ALLOCATOR->memory, PROCESS + 1, process_bytes() - sizeof(Process));
    PROCESS->file.header = &PROCESS->file.first_header;
    PROCESS->file.fd = -1;
    PROCESS->environment = &environ;
    PROCESS->wakes_dormant_images = SETTING("INSTRUMENT_MODE") != NULL;
    PROCESS->follows_other_release = RELEASES_CONFLICT && has_profile;
    size_t needed = auxiliary_value(AT_MINSIGSTKSZ) + SIGNAL_HANDLER_BYTES;
    PROCESS->signal_stack_bytes = round_up(larger(needed, SIGNAL_STACK_BYTES), PAGE_BYTES);
    counters_start(function_count);
    uint64_t threads = process_inspect();
    if (has_changed_identity()) {
        return false;
    }
    const char *why_not = NULL;
    if (!threads) {
        why_not = "/proc is not mounted";
    } else if (!has_thread_pointer()) {
        why_not = "it has no thread pointer";
    } else if (!PROCESS->follows_other_release) {
        why_not = bindings_start(threads > 1);
    }
    if (why_not) {
        print_error("cannot record this program", "", why_not, "set INSTRUMENT_MODE=off");
        return false;
    }
    memory_start();
    PROCESS->pid = (int)SYSCALL(getpid, 0);
    PROCESS->first_stack_top = auxiliary_value(AT_RANDOM); /* just above the first stack frame */
    PROCESS->entry_stack_pointer = IMAGE.entry_stack_pointer;
    clock_start();
    return true;
}

/* Starts recording. If that fails the mode stays off, so that later images neither try again nor
 * print the error again. */
static void process_start(Object *own) {
    SignalMask mask = lock();
    object_resolve_path(own);
    bool is_open = process_open_profile(own->path);
    unlock(mask);
    if (!is_open) {
        return;
    }
    PROCESS->mode = PROCESS->file.first_header.mode;
    keep_first_release_off();
    if (!resident_prepare()) {
        return;
    }
    table_fill(&PROCESS->table);
    if (!lacks_libc()) {
        watch_forks();
        thread_ends_watch();
    }
}
