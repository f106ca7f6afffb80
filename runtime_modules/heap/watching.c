/* Sends the calls of the functions that search.c has found through the module's stubs, in the two
 * ways that functions/redirects.c explains.
 *
 * A function in libc or in this image gets a detour if it can. Otherwise its bindings are edited,
 * which does not catch the calls that its own object makes directly. */
#include "heap.h"

/* Returns where a function's calls are to go. */
static uintptr_t heap_entry_for(const HeapDefinition *found, size_t function) {
    bool is_usual = found[HEAP_malloc].is_in_libc &&
                    (found[function].is_in_libc || found[function].is_plain_operator);
    uintptr_t shortcut = is_usual ? heap_shortcut_for(function) : 0;
    return (shortcut ? shortcut : heap_stub_for(function)) + IMAGE.resident_distance;
}

/* Returns the code of the object that has an address. */
static Range code_around(uintptr_t address) {
    SignalMask mask = lock();
    const Object *object = address ? object_at(PROCESS_ALLOCATOR, address) : NULL;
    unlock(mask);
    return object ? object->code : (Range){0, 0};
}

/* Returns the first function that has the same address as this one. */
static size_t first_heap_alias(const HeapDefinition *found, size_t function) {
    size_t first = 0;
    while (found[first].address != found[function].address) {
        first++;
    }
    return first;
}

/* Detours the functions that lie in one object's code. */
static void detour_allocators(Heap *heap, HeapDefinition *found, Range code) {
    size_t size = round_up(HEAP_FUNCTION_COUNT * DETOUR_SIZE, PAGE_BYTES);
    uint8_t *pages = NULL;
    uintptr_t originals[HEAP_FUNCTION_COUNT] = {0};
    for (size_t i = 0; i < HEAP_FUNCTION_COUNT; i++) {
        /* On aarch64, patching would later write over a detour in a function with hooks. */
        bool can_move = !found[i].has_hooks || !HAS_LINK_REGISTER;
        if (!within(code, found[i].address) || first_heap_alias(found, i) != i || !can_move) {
            continue;
        }
        pages = pages ? pages : map_near(found[i].address, size);
        if (pages) {
            originals[i] = detour_prepare(pages + i * DETOUR_SIZE, found[i].address,
                                          heap_entry_for(found, i), code, true);
        }
    }
    Range detours = {(uintptr_t)pages, (uintptr_t)pages + size};
    if (!pages || !protect(detours, PROT_READ | PROT_EXEC) || !code_make_writable(code)) {
        return;
    }
    instructions_changed(detours.start, detours.end);
    note_detours(detours, code);
    for (size_t i = 0; i < HEAP_FUNCTION_COUNT; i++) {
        if (originals[i]) {
            heap->originals[i] = (HeapCall)originals[i];
            detour_connect(pages + i * DETOUR_SIZE, found[i].address);
        }
        if (originals[first_heap_alias(found, i)]) {
            found[i].is_detoured = found[i].is_watched = true;
        }
    }
    code_make_read_only(code);
}

/* The progress of editing the bindings of all loaded objects. */
typedef struct {
    HeapDefinition *found;
    Rebinding rebinding;
} HeapBindingEdit;

/* Edits one object's symbols for the functions that have no detour, for dl_iterate_phdr(). */
static int redirect_allocators(Loaded *loaded, size_t size, void *data) {
    (void)size;
    HeapBindingEdit *edit = data;
    TableEditor editor = {.loaded = loaded};
    SymbolTable table = symbol_table_of(loaded);
    for (size_t i = 0; i < HEAP_FUNCTION_COUNT; i++) {
        HeapDefinition *found = &edit->found[i];
        const Elf64_Sym *symbol = find_definition(&table, HEAP_WATCHED[i].name);
        if (symbol && loaded->dlpi_addr + symbol->st_value == found->address &&
            !found->is_watched && !found->is_in_program) {
            redirect_symbols(&editor, &table, symbol, heap_entry_for(edit->found, i),
                             &edit->rebinding);
            found->is_watched = true;
        }
    }
    editor_close(&editor);
    edit->rebinding.failed |= editor.failed;
    return 0;
}

/* Returns whether a function exists, and yet some of its calls go unseen. */
static bool is_missed(const HeapDefinition *found) {
#ifndef __GLIBC__
    if (found->is_in_libc && !found->is_detoured) {
        return true; /* Only glibc calls its own allocator through bindings. */
    }
#endif
    return found->address && !found->is_watched;
}

/* Makes the stubs pass a family's allocations on unseen. */
static void ignore_family(Heap *heap, Family family) {
    for (size_t i = 0; i < HEAP_FUNCTION_COUNT; i++) {
        if (HEAP_WATCHED[i].family == family && heap->actions[i] != RELEASES) {
            heap->actions[i] = IS_IGNORED;
        }
    }
}

/* Returns the HeapFlags for the functions that could not be watched. What would look leaked without
 * them is not recorded. */
static uint32_t review_watching(Heap *heap, const HeapDefinition *found) {
    uint32_t flags = 0;
    for (size_t i = 0; i < HEAP_FUNCTION_COUNT; i++) {
        Action action = HEAP_WATCHED[i].action;
        Family family = HEAP_WATCHED[i].family;
        if (!is_missed(&found[i])) {
            continue;
        }
        if (family == MAPPING) {
            ignore_family(heap, family);
            flags |= HEAP_MISSES_MAPPINGS;
        } else if (family == OPERATOR) {
            ignore_family(heap, family);
            flags |= HEAP_MISSES_NEW;
        } else if (i == HEAP_malloc) {
            flags |= HEAP_CANNOT_WATCH;
        } else if (action == RELEASES || action == RESIZES) {
            flags |= HEAP_MISSES_RELEASES;
        }
    }
    return flags;
}

/* Leaves out the operators, if an exception could not pass through the stubs. Returns the HeapFlags
 * for that. */
static uint32_t drop_throwing_functions(HeapDefinition *found) {
    uint32_t flags = 0;
    for (size_t i = 0; i < HEAP_FUNCTION_COUNT && !FUNCTIONS->wrappers_have_tables; i++) {
        if (HEAP_WATCHED[i].family == OPERATOR && HEAP_WATCHED[i].action == ALLOCATES &&
            found[i].address) {
            found[i].address = 0;
            flags = HEAP_MISSES_NEW;
        }
    }
    return flags;
}

/* Returns the size of a granule, as blocks.c needs it. glibc's blocks are 32 bytes apart or more,
 * but other allocators' may be 8. */
static unsigned granule_bits_for(const HeapDefinition *found) {
    bool is_only_glibc = false;
#ifdef __GLIBC__
    is_only_glibc = true;
#endif
    for (size_t i = 0; i < HEAP_FUNCTION_COUNT; i++) {
        is_only_glibc &= !found[i].address || found[i].is_in_libc || found[i].is_plain_operator;
    }
    return is_only_glibc ? 5 : 3;
}

/* Makes the markers, whose names tell the reader what kind of allocator a block came from. */
static void markers_create(Heap *heap, const HeapDefinition *found) {
    const char *name = found[HEAP_malloc].is_in_libc ? "[libc's allocator]" : "[other allocator]";
    SignalMask mask = lock();
    Frame *usual = frame_create_named(HEAP_MODULE_NAME, name);
    Frame *own_new = NULL;
    for (size_t i = 0; i < HEAP_FUNCTION_COUNT; i++) {
        bool is_own_new = is_operator(i) && found[i].has_hooks;
        if (is_own_new && !own_new) {
            own_new = frame_create_named(HEAP_MODULE_NAME, "[own operator new]");
        }
        heap->markers[i] = is_own_new && own_new ? own_new : usual;
    }
    unlock(mask);
}

/* Starts to watch the program's allocator, and returns the HeapFlags that say how that went. */
static uint32_t heap_watch(Heap *heap) {
    HeapSearch search = {0};
    heap_search(&search);
    HeapDefinition *found = search.found;
    const HeapDefinition *allocator = &found[HEAP_malloc];
    if (!allocator->address) {
        return HEAP_NO_ALLOCATOR;
    }
    markers_create(heap, found);
    uint32_t flags = drop_throwing_functions(found);
    flags |= allocator->has_hooks ? HEAP_IS_PROFILED : 0;
    heap->granule_bits = granule_bits_for(found);
    Range libc = {0, 0};
    for (size_t i = 0; i < HEAP_FUNCTION_COUNT; i++) {
        heap->actions[i] = HEAP_WATCHED[i].action;
        heap->originals[i] = (HeapCall)found[i].address;
        /* A static program's allocator is taken to be libc's, unless it has hooks. */
        bool is_other = found[i].address && !found[i].is_in_libc && !found[i].is_plain_operator;
        heap->has_other_allocator |= __instrument_static_allocators ? found[i].has_hooks : is_other;
        if (found[i].is_in_libc && !libc.end) {
            libc = code_around(found[i].address);
        }
    }
    heap->system_code[0] = libc;
    if (!allocator->is_in_program) {
        heap->system_code[1] = code_around(allocator->address);
    }

    if (MAY_PATCH && !PROCESS->has_unseen_threads) {
        detour_allocators(heap, found, libc);
        detour_allocators(heap, found, IMAGE.object->code);
    }
    if (!__instrument_static_allocators) {
        HeapBindingEdit edit = {found, {.includes_data = true}};
        dl_iterate_phdr(redirect_allocators, &edit);
        dl_iterate_phdr(redirect_bindings, &edit.rebinding);
        flags |= edit.rebinding.failed ? HEAP_CANNOT_WATCH : 0;
    }
    heap->sees_every_free = found[HEAP_free].is_detoured && found[HEAP_realloc].is_detoured;
    return flags | review_watching(heap, found);
}
