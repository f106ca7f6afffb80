/* Sees threads start and the process end, without exporting a symbol.
 *
 * On x86-64 a new thread inherits its parent's GS base, so it must get its own block before it runs
 * an inline counter. And _exit and exec run no destructor, which would look like a kill. And a
 * sample would overrun a very small signal stack, and a seccomp filter may kill. So these
 * functions are reached through a stub that takes note and jumps on. Bindings already made are
 * edited; later ones, lazy or from dlopen, get the stub from the edited symbol table. */
#include "functions.h"

extern int dl_iterate_phdr(int (*visit)(Loaded *, size_t, void *), void *data)
    __attribute__((weak));
extern int pthread_create(pthread_t *, const pthread_attr_t *, void *(*)(void *), void *)
    __attribute__((weak));

typedef enum {
    STARTS_POSIX_THREAD,
    STARTS_C11_THREAD,
    EXITS,
    REPLACES_PROCESS,
    SETS_SIGNAL_STACK,
    CONTROLS_PROCESS,
    CALLS_BY_NUMBER
} Effect;

static const struct {
    char name[16];
    Effect effect;
} WATCHED[] = {
    {"pthread_create", STARTS_POSIX_THREAD},
    {"thrd_create", STARTS_C11_THREAD},
    {"_exit", EXITS},
    {"_Exit", EXITS},
    {"quick_exit", EXITS},
    {"daemon", REPLACES_PROCESS},
    {"execl", REPLACES_PROCESS},
    {"execle", REPLACES_PROCESS},
    {"execlp", REPLACES_PROCESS},
    {"execv", REPLACES_PROCESS},
    {"execve", REPLACES_PROCESS},
    {"execveat", REPLACES_PROCESS},
    {"execvp", REPLACES_PROCESS},
    {"execvpe", REPLACES_PROCESS},
    {"fexecve", REPLACES_PROCESS},
    {"sigaltstack", SETS_SIGNAL_STACK},
    {"prctl", CONTROLS_PROCESS},
    {"syscall", CALLS_BY_NUMBER},
};

_Static_assert(COUNT_OF(WATCHED) == REDIRECT_COUNT && REDIRECT_COUNT <= WATCHED_CAPACITY,
               "hooks_layout.h");

typedef struct {
    uintptr_t routine;
    uintptr_t argument;
} ThreadStart;

/* Runs first in a new thread, and returns what the program asked it to run. */
IMAGE_WIDE ThreadStart __instrument_thread_begin(Launch *launch) {
    ThreadStart start = {launch->routine, launch->argument};
    seat_leave();
    thread_adopt(0);
    SignalMask mask = lock();
    launch->next_free = FUNCTIONS->free_launches;
    FUNCTIONS->free_launches = launch;
    unlock(mask);
    return start;
}

static void divert_thread(ThreadStart *start) {
    process_notice_fork();
    SignalMask mask = lock();
    Launch *launch = FUNCTIONS->free_launches;
    if (launch) {
        FUNCTIONS->free_launches = launch->next_free;
    } else {
        launch = allocate(sizeof(Launch));
    }
    unlock(mask);
    if (launch) {
        *launch = (Launch){NULL, start->routine, start->argument};
        *start = (ThreadStart){(uintptr_t)__instrument_thread_entry, (uintptr_t)launch};
    }
}

/* A stack that any kernel would refuse is passed on, so that the program sees the refusal. */
static void enlarge_signal_stack(const stack_t **wanted) {
    const size_t kernel_minimum = 2048;
    Thread *thread = thread_if_adopted();
    if (thread && is_readable((uintptr_t)*wanted) && is_too_small(*wanted) &&
        (*wanted)->ss_size >= kernel_minimum) {
        *wanted = &thread->signal_stack;
    }
}

/* Called by a stub, with the call's register arguments. Returns the function to go on to. */
IMAGE_WIDE uintptr_t __instrument_redirect(unsigned index, uintptr_t *arguments) {
    if (PROCESS->has_stopped) {
        return FUNCTIONS->watched[index];
    }
    switch (WATCHED[index].effect) {
    case CONTROLS_PROCESS:
    case CALLS_BY_NUMBER:
        notice_sandbox(arguments, WATCHED[index].effect == CALLS_BY_NUMBER);
        break;
    case STARTS_POSIX_THREAD:
        divert_thread((ThreadStart *)&arguments[2]);
        break;
    case STARTS_C11_THREAD:
        divert_thread((ThreadStart *)&arguments[1]);
        break;
    case SETS_SIGNAL_STACK:
        enlarge_signal_stack((const stack_t **)&arguments[0]);
        break;
    case EXITS:
        process_mark(STATE_EXITED);
        break;
    case REPLACES_PROCESS:
        FUNCTIONS->exec_tried_at = ticks_now();
        process_mark(STATE_REPLACED);
        break;
    }
    return FUNCTIONS->watched[index];
}

static uintptr_t stub_for(size_t index) {
    return (uintptr_t)RESIDENT(__instrument_redirects) + index * REDIRECT_SIZE;
}

static bool is_default_version(const Loaded *loaded, const Elf64_Sym *symbol) {
    const uint16_t hidden = 0x8000;
    const uint16_t *versions = dynamic_address(loaded, DT_VERSYM);
    return !versions ||
           !(versions[symbol - (const Elf64_Sym *)dynamic_address(loaded, DT_SYMTAB)] & hidden);
}

static void redirect_definition(Editor *editor, size_t index) {
    const Loaded *loaded = editor->loaded;
    const char *name = WATCHED[index].name;
    Elf64_Sym *symbol = next_definition(loaded, name, NULL);
    while (symbol && !is_default_version(loaded, symbol)) {
        symbol = next_definition(loaded, name, symbol);
    }
    if (!symbol) {
        return;
    }
    uintptr_t value = symbol->st_value;
    PUBLISH(FUNCTIONS->watched[index], loaded->dlpi_addr + value);
    for (symbol = NULL; (symbol = next_definition(loaded, name, symbol));) {
        if (symbol->st_value == value) {
            editor_store(editor, &symbol->st_value, stub_for(index) - loaded->dlpi_addr);
        }
    }
}

/* Objects come in the loader's search order, so the first definition is the one in use. */
static int redirect_definitions(Loaded *loaded, size_t size, void *objects_seen) {
    (void)size;
    Editor editor = {.loaded = loaded};
    for (size_t index = 0; index < COUNT_OF(WATCHED); index++) {
        if (!FUNCTIONS->watched[index]) {
            redirect_definition(&editor, index);
        }
    }
    editor_close(&editor);
    /* A program that defines pthread_create, as with a sanitizer, calls it directly. */
    bool is_program = (*(int *)objects_seen)++ == 0;
    FUNCTIONS->threads_unwatched |= editor.failed || (is_program && FUNCTIONS->watched[0]);
    return 0;
}

static void redirect_relocations(Editor *editor, const Elf64_Rela *table, size_t skipped,
                                 size_t size) {
    for (size_t i = skipped; table && i < size / sizeof(*table); i++) {
        uint32_t type = ELF64_R_TYPE(table[i].r_info);
        uintptr_t *place = (uintptr_t *)(editor->loaded->dlpi_addr + table[i].r_offset);
        if (type != RELOCATION_OF_CALL && type != RELOCATION_OF_ADDRESS) {
            continue;
        }
        for (size_t index = 0; index < COUNT_OF(WATCHED); index++) {
            if (*place && *place == FUNCTIONS->watched[index]) {
                editor_store(editor, place, stub_for(index));
            }
        }
    }
}

static int redirect_bindings(Loaded *loaded, size_t size, void *unused) {
    (void)size;
    (void)unused;
    Editor editor = {.loaded = loaded};
    redirect_relocations(&editor, dynamic_address(loaded, DT_JMPREL), 0,
                         dynamic_value(loaded, DT_PLTRELSZ));
    redirect_relocations(&editor, dynamic_address(loaded, DT_RELA),
                         dynamic_value(loaded, DT_RELACOUNT), dynamic_value(loaded, DT_RELASZ));
    editor_close(&editor);
    FUNCTIONS->threads_unwatched |= editor.failed;
    return 0;
}

static void redirects_install(void) {
    int objects_seen = 0;
    /* An app shares its process with all of Android's libraries, which are best left alone. */
    if (dl_iterate_phdr && !ON_ANDROID) {
        dl_iterate_phdr(redirect_definitions, &objects_seen);
        dl_iterate_phdr(redirect_bindings, NULL);
    }
    if (!FUNCTIONS->watched[0]) {
        /* Either it is linked statically, or a library that has it may be loaded later. */
        FUNCTIONS->threads_unwatched |= pthread_create != NULL;
        PROCESS->has_strangers = true;
    }
}
