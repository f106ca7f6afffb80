/* The life of a profiled process: images loading, forks, and the end. */
#include "core.h"

/* Images find one another by this name in the maps. Change it with any change to core.h. */
#define HOME_NAME "instrument-home-3"

/* Null where the link has no libc. Only an image's constructor may use them: see resident.c. */
extern char **environ __attribute__((weak));
extern unsigned long getauxval(unsigned long type) __attribute__((weak));
extern int __register_atfork(void (*prepare)(void), void (*parent)(void), void (*child)(void),
                             void *owner) __attribute__((weak));
#ifndef __GLIBC__
extern int pthread_atfork(void (*prepare)(void), void (*parent)(void), void (*child)(void))
    __attribute__((weak));
#endif

enum { MEMORY_FILE_CLOSES_ON_EXEC = 1 };

static unsigned long auxiliary_value(unsigned long type) {
    if (getauxval) {
        return getauxval(type);
    }
    if (!&environ || !environ) {
        return 0;
    }
    /* A static link. Nothing has run yet, so the kernel's vector still follows the environment. */
    char **end = environ;
    while (*end) {
        end++;
    }
    const Elf64_auxv_t *entry = (const Elf64_auxv_t *)(end + 1);
    while (entry->a_type != AT_NULL && entry->a_type != type) {
        entry++;
    }
    return entry->a_un.a_val;
}

/* An Android app may inherit AT_SECURE, from the change of SELinux domain that started zygote. */
static bool is_privileged(void) {
    return (!ON_ANDROID && auxiliary_value(AT_SECURE)) ||
           SYSCALL(getuid, 0) != SYSCALL(geteuid, 0) || SYSCALL(getgid, 0) != SYSCALL(getegid, 0);
}

static const char *requested_mode(char room[SETTING_CAPACITY]) {
    const char *mode = read_setting(&environ ? environ : NULL, "INSTRUMENT_MODE", room);
    return mode ? mode : INSTRUMENT_DEFAULT_MODE;
}

/* Any other word only wakes the runtime, in the mode that the build prefers. */
static Mode choose_mode(void) {
    char room[SETTING_CAPACITY];
    const char *mode = requested_mode(room);
    bool is_named = is_word(mode, "exact") || is_word(mode, "adaptive");
    return is_word(is_named ? mode : INSTRUMENT_DEFAULT_MODE, "exact") ? MODE_EXACT : MODE_ADAPTIVE;
}

/* Carries the calls in progress over to a forked child's tree, without counting them again. */
static void continue_calls(Thread *thread, const Thread *parent) {
    for (const Activation *call = parent->bottom + 1; call <= parent->top; call++) {
        Node *node = tree_copy_path(thread, call->node);
        Activation *continued = node ? stack_push(thread, node, anchor_of(call)) : NULL;
        if (!continued) {
            return;
        }
        continued->call_site = call->call_site;
        continued->host = call->host;
        if (!node->frame->object) {
            continued->context = NULL;
        }
    }
}

/* Moves a forked child to a file of its own. The parent's stays mapped, but is not written. */
static void process_continue_in_child(void) {
    if (PROCESS->has_stopped) {
        return;
    }
    int pid = (int)SYSCALL(getpid, 0);
    if (pid == PROCESS->pid && *PROCESS->unforked) {
        return;
    }
    PROCESS->lock = UNLOCKED; /* its holder is not in this process */
    SignalMask mask = lock();
    *PROCESS->unforked = true;
    const Thread *parent = seats_clear();
    PROCESS->pid = pid;
    PROCESS->first_stack_top = 0;
    PROCESS->threads = PROCESS->reuse_cursor = NULL;
    PROCESS->thread_count = PROCESS->node_count = 0;
    FileHeader inherited = *PROCESS->file.header;
    file_create();
    PROCESS->file.header->doubts |=
        inherited.doubts & ~(uint32_t)(DOUBT_RECORDS_LOST | DOUBT_PATHS_FOLDED);
    PROCESS->file.header->sample_period = inherited.sample_period;
    Identity self;
    identify_self(&self);
    record_process_key(&self);
    for (Frame *frame = PROCESS->demoted; frame; frame = frame->next_demoted) {
        frame_record(frame);
    }
    counters_map(PROCESS->home, 0, 0);
    unlock(mask);

    Thread *thread = thread_adopt(parent ? parent->stack.end : 0);
    if (thread && parent && thread_claim(thread, (uintptr_t)&thread)) {
        continue_calls(thread, parent);
        thread_release(thread);
    }
}

/* Catches forks that ran no handlers, such as _Fork and the bare system call. */
static void process_notice_fork(void) {
    if (!*PROCESS->unforked) {
        process_continue_in_child();
    }
}

/* Says how the process ends. A mark is withdrawn if it turns out to go on. */
static void process_mark(ProcessState state) {
    if (PROCESS->has_stopped) {
        return;
    }
    process_notice_fork();
    if (SYSCALL(getpid, 0) != PROCESS->pid) {
        return; /* the child of a vfork */
    }
    Thread *thread = thread_if_adopted();
    if (thread && thread_claim(thread, (uintptr_t)&thread)) {
        stack_charge(thread, thread->top->node, ticks_now());
        thread_release(thread);
    }
    PUBLISH(PROCESS->file.header->state, state);
}

static Block *home_find(Maps *maps) {
    Block *home = NULL;
    uintptr_t highest = HOME_MAP_FLAGS != 0 ? UINT32_MAX : UINTPTR_MAX;
    for (Mapping mapping; !home && maps_next(maps, &mapping) && mapping.range.start <= highest;) {
        home = starts_with(mapping.path, "/memfd:" HOME_NAME " ") ? (Block *)mapping.range.start
                                                                  : NULL;
    }
    maps_close(maps);
    return home;
}

/* The first page is a private mapping of an empty memory file, only for the sake of its name. */
static Block *home_create(void) {
    Block *home = map(NULL, sizeof(Block) + sizeof(Thread),
                      MAP_PRIVATE | MAP_ANONYMOUS | HOME_MAP_FLAGS, -1, 0);
    long fd = SYSCALL(memfd_create, HOME_NAME, MEMORY_FILE_CLOSES_ON_EXEC);
    bool named = home && fd >= 0 && reserve_blocks(fd, 0, PAGE_BYTES) == 0 &&
                 map(home, PAGE_BYTES, MAP_PRIVATE | MAP_FIXED, fd, 0);
    SYSCALL(close, fd);
    return named ? home : NULL;
}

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

static bool has_other_threads(void) {
    const unsigned links_with_one_thread = 3;
    struct stat status;
    return SYSCALL(newfstatat, AT_FDCWD, "/proc/self/task", &status, 0) ||
           status.st_nlink != links_with_one_thread;
}

/* Needs the lock. */
static bool process_open_profile(void) {
    Identity self;
    identify_self(&self);
    name_program();
    if (!(IMAGE.object = object_load(runtime_code().start)) ||
        !prepare_folder(IMAGE.object->path, &self) || !file_create()) {
        return false;
    }
    clock_calibrate();
    record_process_key(&self);
    file_add_property("program", PROCESS->program);
    file_add_property("run", PROCESS->run);
    file_add_property("mode", SETTING("INSTRUMENT_MODE"));
    file_add_property("label", SETTING("INSTRUMENT_LABEL"));
    file_add_property("test", SETTING("INSTRUMENT_TEST"));
    file_add_property("run.allow", SETTING("INSTRUMENT_ALLOW"));
    file_add_property("run.block", SETTING("INSTRUMENT_BLOCK"));
    PROCESS->root_frame = frame_create_named("marker", "[thread]");
    PROCESS->overflow_frame = frame_create_named("marker", "[further paths]");
    return PROCESS->tick_ns_q32 && PROCESS->root_frame && PROCESS->overflow_frame;
}

static void watch_forks(void) {
    if (__register_atfork) {
        __register_atfork(NULL, NULL, RESIDENT(process_continue_in_child), NULL);
#ifndef __GLIBC__
    } else if (pthread_atfork) {
        pthread_atfork(NULL, NULL, RESIDENT(process_continue_in_child));
#endif
    }
}

/* Leaves the mode off if it fails, so that later images neither try nor complain again. */
static void process_start(Block *home) {
    Process *process = map_private(sizeof(Process));
    bool *unforked = map_private(PAGE_BYTES);
    if (!process || !unforked) {
        return;
    }
    PROCESS = home->badge.process = process;
    SYSCALL(madvise, unforked, PAGE_BYTES, MADV_WIPEONFORK);
    *unforked = true;
    process->unforked = unforked;
    process->home = home;
    process->can_populate = can_populate();
    process->pid = (int)SYSCALL(getpid, 0);
    process->environment = &environ;
    process->first_stack_top = auxiliary_value(AT_RANDOM); /* just above the first frame */
    process->has_strangers = has_other_threads();
    if (!seats_start()) {
        complain("cannot record this program", "", "it uses the GS register",
                 "set INSTRUMENT_MODE=off");
        return;
    }
    clock_start();
    process->mode = choose_mode();
    SignalMask mask = lock();
    process->mode = process_open_profile() ? process->mode : MODE_OFF;
    unlock(mask);
    if (process->mode != MODE_OFF && resident_prepare()) {
        table_fill(&process->table);
        watch_forks();
        seats_watch_thread_ends();
    }
}

/* Finds the state that an earlier image made, or makes it. False if nothing is recorded. */
static bool process_join(void) {
    char buffer[2 * PATH_CAPACITY];
    Maps maps;
    if (!maps_open(&maps, buffer, sizeof(buffer))) {
        complain("cannot record this program", "", "/proc/self/maps is not readable",
                 "mount /proc");
        return false;
    }
    Block *home = home_find(&maps);
    if (home) {
        PROCESS = home->badge.process;
    } else if ((home = home_create())) {
        process_start(home);
    } else {
        complain("cannot record this program", "", "the system refused it a memory file",
                 "allow memfd_create and raise the file size limit, or set INSTRUMENT_MODE=off");
    }
    return PROCESS && PROCESS->mode != MODE_OFF && !PROCESS->has_stopped;
}

/* Runs before the image's own constructors. The dynamic loader runs one of these at a time. */
static void image_start(void) {
    if (IMAGE.started) {
        return;
    }
    IMAGE.started = true;
    IMAGE.page_bytes = auxiliary_value(AT_PAGESZ) ? auxiliary_value(AT_PAGESZ) : SMALLEST_PAGE;
#ifdef MACHINE_AARCH64
    const int sve_bit = 22, sme_bit = 23;
    IMAGE.has_sve = auxiliary_value(AT_HWCAP) >> sve_bit & 1;
    IMAGE.has_sme = auxiliary_value(AT_HWCAP2) >> sme_bit & 1;
#endif
    IMAGE.is_permanent =
        auxiliary_value(AT_PHDR) == (uintptr_t)&__ehdr_start + __ehdr_start.e_phoff ||
        is_linked_to_stay();
    char room[SETTING_CAPACITY];
    if (is_off(requested_mode(room)) || is_privileged() || !process_join()) {
        rest_modules();
        return;
    }
    process_notice_fork();
    SignalMask mask = lock();
    if (IMAGE.object || (IMAGE.object = object_load(runtime_code().start))) {
        IMAGE.object->runtime_code[0] = runtime_code();
        object_record(IMAGE.object);
        file_add_property("build.allow", INSTRUMENT_BUILD_ALLOW);
        file_add_property("build.block", INSTRUMENT_BUILD_BLOCK);
        PROCESS->live_images++;
        PROCESS->file.header->state = STATE_RUNNING;
    }
    unlock(mask);
    if (IMAGE.object && start_modules()) {
        thread_current();
        PUBLISH(IMAGE.home, PROCESS->home);
    }
}

/* Runs after the image's own destructors. Its hooks stay on: at exit, other threads and other
 * images' destructors may still call into it. */
static void image_stop(void) {
    if (IMAGE.home && IMAGE.started) {
        IMAGE.started = false;
        if (__atomic_sub_fetch(&PROCESS->live_images, 1, __ATOMIC_RELAXED) == 0) {
            process_mark(STATE_EXITED);
        }
    }
}

__attribute__((used,
               section(".init_array.00001"))) static void (*image_start_entry)(void) = image_start;
__attribute__((used,
               section(".fini_array.00001"))) static void (*image_stop_entry)(void) = image_stop;
