/* Sends the program's calls of the functions in watched.h through the runtime's stubs, without
 * exporting a symbol. There are two ways to do that.
 *
 * The better way is a detour: the function's first instructions are moved elsewhere, and a jump to
 * the stub takes their place. That also catches calls from inside libc and in static programs, and
 * no address changes. It needs the right to change code, and a process with one thread, so that no
 * thread can be in the middle of those instructions.
 *
 * Otherwise the dynamic linker's bindings are edited to point at the stubs. Later bindings, which
 * are lazy or come from dlopen, get the stub from the edited symbol table. */
#include "functions.h"

extern int pthread_create(pthread_t *, const pthread_attr_t *, void *(*)(void *), void *)
    __attribute__((weak));

/* Go's exit routine is looked for this far after _cgo_topofstack. */
enum { GO_SEARCH_BYTES = 128 * 1024 };

/* Notes in `found` the basic functions that one object defines, for dl_iterate_phdr(). The last
 * definition wins, which is libc's own and not a sanitizer's. */
static int find_basic_functions(Loaded *loaded, size_t size, void *found) {
    (void)size;
    for (Watch index = 0; index < WATCH_GO_EXIT; index++) {
        const Elf64_Sym *symbol = find_definition(loaded, WATCHED[index].name);
        if (symbol) {
            ((uintptr_t *)found)[index] = loaded->dlpi_addr + symbol->st_value;
        }
    }
    return 0;
}

/* Returns the address of the system call with which a Go program ends, or 0. Go makes that call
 * without libc, near the rest of its assembly. */
static uintptr_t find_go_exit(void) {
    uintptr_t start = (uintptr_t)_cgo_topofstack;
    SignalMask mask = lock();
    const Object *object = object_at(PROCESS_ALLOCATOR, start);
    unlock(mask);
    uintptr_t end = object ? smaller(object->code.end, start + GO_SEARCH_BYTES) : 0;
    for (uintptr_t at = start; at + sizeof(GO_EXIT) <= end; at++) {
        if (same_bytes((const void *)at, GO_EXIT, sizeof(GO_EXIT))) {
            return at;
        }
    }
    return 0;
}

/* Maps a page that a jump from `function` can reach. Returns null if it finds no room. */
static uint8_t *map_near(uintptr_t function) {
    const int flags = MAP_PRIVATE | MAP_ANONYMOUS;
    uint8_t *page = map(NULL, PAGE_BYTES, flags, -1, 0);
    for (uintptr_t distance = 1 << 20; page && !is_near(function, (uintptr_t)page); distance *= 2) {
        SYSCALL(munmap, page, PAGE_BYTES);
        uintptr_t wanted = round_down(function - distance, PAGE_BYTES);
        page = is_near(function, wanted) ? map((void *)wanted, PAGE_BYTES, flags, -1, 0) : NULL;
    }
    return page;
}

/* Returns whether an earlier function in the list has the same address as this one. */
static bool is_alias(const uintptr_t *functions, Watch index) {
    Watch first = 0;
    while (functions[first] != functions[index]) {
        first++;
    }
    return first != index;
}

/* Detours all the listed functions that lie in the same object as functions[first], and then clears
 * their entries in the list. */
static void detour_object(uintptr_t *functions, Watch first) {
    _Static_assert((WATCH_GO_EXIT + 1) * DETOUR_SIZE <= SMALLEST_PAGE, "one page of detours");
    SignalMask mask = lock();
    const Object *object = object_at(PROCESS_ALLOCATOR, functions[first]);
    unlock(mask);
    Range code = object ? object->code : (Range){0, 0};
    uint8_t *page = object ? map_near(functions[first]) : NULL;
    uintptr_t originals[WATCH_GO_EXIT + 1] = {0};
    for (Watch index = first; page && index <= WATCH_GO_EXIT; index++) {
        if (within(code, functions[index]) && !is_alias(functions, index)) {
            originals[index] =
                detour_prepare(page + index * DETOUR_SIZE, functions[index], stub_for(index));
        }
    }
    /* The detours are complete and executable before any function jumps to them. */
    Range detours = {(uintptr_t)page, (uintptr_t)page + PAGE_BYTES};
    bool is_writable = page && protect(detours, PROT_READ | PROT_EXEC) && code_make_writable(code);
    if (is_writable) {
        instructions_changed(detours.start, detours.start + SMALLEST_PAGE);
    }
    if (is_writable && !FUNCTIONS->detours.end) {
        FUNCTIONS->detours = detours;
        FUNCTIONS->detoured_code = code;
    }
    for (Watch index = first; is_writable && index <= WATCH_GO_EXIT; index++) {
        if (originals[index]) {
            FUNCTIONS->originals[index] = originals[index];
            detour_connect(page + index * DETOUR_SIZE, functions[index]);
        }
        for (Watch same = index; originals[index] && same <= WATCH_GO_EXIT; same++) {
            FUNCTIONS->is_detoured[same] |= functions[same] == functions[index];
        }
    }
    if (is_writable) {
        code_make_read_only(code);
    }
    for (Watch index = first; index <= WATCH_GO_EXIT; index++) {
        if (index == first || within(code, functions[index])) {
            functions[index] = 0;
        }
    }
}

/* Detours the basic functions. Returns true if every one that exists has its detour. */
static bool install_detours(void) {
    uintptr_t functions[WATCH_GO_EXIT + 1] = {0};
    bool exists[WATCH_GO_EXIT];
    if (dl_iterate_phdr) {
        dl_iterate_phdr(find_basic_functions, functions);
    }
    for (Watch index = 0; index < WATCH_GO_EXIT; index++) {
        if (!functions[index]) {
            functions[index] = static_function(index);
        }
        exists[index] = functions[index];
    }
    functions[WATCH_GO_EXIT] = _cgo_topofstack ? find_go_exit() : 0;
    /* Every libc has one of these two, so without them libc was not found. */
    bool has_all = exists[WATCH__exit] || exists[WATCH__Exit];
    for (Watch index = 0; index <= WATCH_GO_EXIT; index++) {
        if (functions[index]) {
            detour_object(functions, index);
        }
    }
    for (Watch index = 0; index < WATCH_GO_EXIT; index++) {
        has_all &= !exists[index] || FUNCTIONS->is_detoured[index];
    }
    return has_all;
}

/* Returns whether the bindings of a watched function must be edited, because no detour sees its
 * calls. */
static bool needs_binding(size_t index) {
    const Watched *function = &WATCHED[index];
    return function->effect == NAMES_ADDRESS ||
           (*function->name && !FUNCTIONS->is_detoured[function->basic]);
}

/* The progress of editing the bindings of all loaded objects. */
typedef struct {
    int objects_seen;
    bool misses_calls; /* some calls of watched functions will go unseen */
} BindingEdit;

/* Makes an object's symbols for one watched function point at its stub, if the object defines
 * it. */
static void redirect_definition(TableEditor *editor, size_t index) {
    const Loaded *loaded = editor->loaded;
    const char *name = WATCHED[index].name;
    const Elf64_Sym *usual = find_definition(loaded, name);
    if (!usual) {
        return;
    }
    uintptr_t value = usual->st_value;
    STORE_RELEASE(FUNCTIONS->originals[index], loaded->dlpi_addr + value);
    for (Elf64_Sym *symbol = NULL; (symbol = next_definition(loaded, name, symbol));) {
        if (symbol->st_value == value) {
            editor_store(editor, &symbol->st_value, stub_for(index) - loaded->dlpi_addr);
        }
    }
}

/* Edits one object's symbol table, for dl_iterate_phdr(). Objects come in the loader's search
 * order, so the first definition of a function is the one in use. */
static int redirect_definitions(Loaded *loaded, size_t size, void *data) {
    (void)size;
    BindingEdit *binding = data;
    TableEditor editor = {.loaded = loaded};
    /* A program that defines one of them, as with a sanitizer, calls it directly. */
    bool is_program = binding->objects_seen++ == 0;
    for (size_t index = 0; index < REDIRECT_COUNT; index++) {
        if (needs_binding(index) && !FUNCTIONS->originals[index]) {
            redirect_definition(&editor, index);
            binding->misses_calls |= is_program && FUNCTIONS->originals[index];
        }
    }
    editor_close(&editor);
    binding->misses_calls |= editor.failed;
    return 0;
}

/* Edits the bindings that a table of relocations has already made. The first `skipped` entries are
 * left out, and `size` is the table's size in bytes. */
static void redirect_relocations(TableEditor *editor, const Elf64_Rela *table, size_t skipped,
                                 size_t size) {
    for (size_t i = skipped; table && i < size / sizeof(*table); i++) {
        uint32_t type = ELF64_R_TYPE(table[i].r_info);
        uintptr_t *place = (uintptr_t *)(editor->loaded->dlpi_addr + table[i].r_offset);
        if (type != RELOCATION_OF_CALL && type != RELOCATION_OF_ADDRESS) {
            continue;
        }
        for (size_t index = 0; index < REDIRECT_COUNT; index++) {
            if (*place && *place == FUNCTIONS->originals[index]) {
                editor_store(editor, place, stub_for(index));
            }
        }
    }
}

/* Edits the bindings that one object already has, for dl_iterate_phdr(). */
static int redirect_bindings(Loaded *loaded, size_t size, void *data) {
    (void)size;
    TableEditor editor = {.loaded = loaded};
    redirect_relocations(&editor, dynamic_address(loaded, DT_JMPREL), 0,
                         dynamic_value(loaded, DT_PLTRELSZ));
    redirect_relocations(&editor, dynamic_address(loaded, DT_RELA),
                         dynamic_value(loaded, DT_RELACOUNT), dynamic_value(loaded, DT_RELASZ));
    editor_close(&editor);
    ((BindingEdit *)data)->misses_calls |= editor.failed;
    return 0;
}

/* Starts to watch libc. Returns true if all the program's calls of the watched functions will be
 * seen. */
static bool redirects_install(void) {
    bool sees_all = MAY_PATCH && !PROCESS->has_unseen_threads && install_detours();
    /* An app shares its process with all of Android's libraries, which are best left alone. */
    if (!sees_all && dl_iterate_phdr && !ON_ANDROID) {
        BindingEdit binding = {0};
        dl_iterate_phdr(redirect_definitions, &binding);
        dl_iterate_phdr(redirect_bindings, &binding);
        sees_all = !binding.misses_calls && FUNCTIONS->originals[WATCH_sigaction];
    }
    /* Before glibc 2.34, a library that can start threads may be loaded later. */
    bool can_start_threads = pthread_create || !__instrument_static_functions;
    if (can_start_threads && (!sees_all || !FUNCTIONS->originals[WATCH_pthread_create])) {
        PROCESS->has_unseen_threads = true;
    }
    return sees_all;
}
