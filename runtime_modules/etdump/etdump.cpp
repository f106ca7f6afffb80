// The tracer as one unit, and the two places where it joins ExecuTorch.
//
// The link wraps both functions, which catches calls from its own objects. For calls from inside
// a shared ExecuTorch it also defines them, weakly, so that a static ExecuTorch's own still win.
// instrument/executorch/building.py defines each SYMBOL_ macro from probe.cpp.
#include <dlfcn.h>

#include <new>

// clang-format off
#include "models.cpp"
#include "dump.cpp"
#include "tracer.cpp"
// clang-format on

// The rest of load_method's parameters vary with the release. Each is a word or two.
#define MORE_PARAMETERS void *a, void *b, void *c, void *d, void *e, void *f
using LoadMethod = Result<Method>(const Program *, const char *, MemoryManager *, EventTracer *,
                                  MORE_PARAMETERS);
using GetTracer = EventTracer *(Method *);

#define WEAK __attribute__((weak))
#define HIDDEN __attribute__((visibility("hidden")))

WEAK LoadMethod real_load_method __asm__("__real_" SYMBOL_load_method);
WEAK GetTracer real_get_event_tracer __asm__("__real_" SYMBOL_get_event_tracer);
HIDDEN LoadMethod wrap_load_method __asm__("__wrap_" SYMBOL_load_method);
HIDDEN GetTracer wrap_get_event_tracer __asm__("__wrap_" SYMBOL_get_event_tracer);

// Member functions, declared so that a library may lack them.
WEAK Result<MethodMeta> method_meta(const Program *, const char *) __asm__(SYMBOL_method_meta);
WEAK size_t num_instructions(const MethodMeta *) __asm__(SYMBOL_num_instructions);
WEAK size_t num_inputs(const MethodMeta *) __asm__(SYMBOL_num_inputs);
WEAK size_t num_buffers(const MethodMeta *) __asm__(SYMBOL_num_memory_planned_buffers);
WEAK Result<int64_t> buffer_size(const MethodMeta *,
                                 size_t) __asm__(SYMBOL_memory_planned_buffer_size);
WEAK size_t num_backends(const MethodMeta *) __asm__(SYMBOL_num_backends);
WEAK Result<const char *> backend_name(const MethodMeta *, size_t) __asm__(SYMBOL_get_backend_name);

namespace {

// As a tracer's chain: some copy of this code, in whichever image, has dealt with this load.
constexpr ChainID ALREADY_TRACED = -0x49500001;
constexpr int HELD_BUCKETS = 256;

// A program has no name, so methods are told apart by their shape.
Model *model_of(const Program *program, const char *name) {
    char names[4096];
    size_t size = (size_t)snprintf(names, sizeof(names), "%.255s", name) + 1;
    uint64_t id = mix_text(0, name);
    if (method_meta && num_instructions && num_backends) {
        Result<MethodMeta> result = method_meta(program, name);
        if (!result.ok()) {
            return nullptr;
        }
        const MethodMeta *meta = &result.get();
        id = mix(mix(id, num_instructions(meta)), num_inputs(meta));
        for (size_t i = 0; i < num_buffers(meta); i++) {
            Result<int64_t> bytes = buffer_size(meta, i);
            id = mix(id, bytes.ok() ? (uint64_t)bytes.get() : 0);
        }
        for (size_t i = 0; i < num_backends(meta); i++) {
            Result<const char *> backend = backend_name(meta, i);
            const char *text = backend.ok() ? backend.get() : "";
            id = mix_text(id, text);
            if (size + strlen(text) < sizeof(names)) {
                size = (size_t)(stpcpy(names + size, text) + 1 - names);
            }
        }
    }
    return model_for(id, names, size);
}

// Nothing tells us when a Method dies. But Methods with one MemoryManager cannot run at once, so
// they can share a tracer, and a runner that loads again and again soon meets the same address.
struct Held {
    Held *next;
    const MemoryManager *memory;
    Tracer tracer;
};

Held *held[HELD_BUCKETS];

Tracer *tracer_for(Model *model, const MemoryManager *memory, EventTracer *own) {
    Locked locked;
    Held *&bucket = held[mix(0, (uintptr_t)memory) % HELD_BUCKETS];
    for (Held *entry = bucket; entry; entry = entry->next) {
        if (entry->memory == memory && entry->tracer.model == model && entry->tracer.own == own) {
            return &entry->tracer;
        }
    }
    void *room = malloc(sizeof(Held));
    bucket = room ? new (room) Held{bucket, memory, Tracer(model, own)} : bucket;
    return room ? &bucket->tracer : nullptr;
}

Tracer *prepare(const Program *program, const char *name, MemoryManager *memory, EventTracer *own) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, [] {
        core = instrument_core();
        core = core && core->version >= 3 ? core : nullptr;
        pthread_atfork(nullptr, nullptr, Locked::release_after_fork);
    });
    bool is_wanted = core && name && !(own && own->current_chain_id() == ALREADY_TRACED);
    Model *model = is_wanted ? model_of(program, name) : nullptr;
    return model ? tracer_for(model, memory, own) : nullptr;
}

// Lives in the frame that calls ExecuTorch, for as long as a method loads.
class Loading {
  public:
    explicit Loading(Tracer *tracer) : tracer(tracer) {
        if (tracer) {
            tracer->was_called = false;
            tracer->loader_frame = this;
            tracer->set_chain_debug_handle(ALREADY_TRACED, 0);
        }
    }
    ~Loading() {
        if (tracer) {
            tracer->loader_frame = nullptr;
            tracer->set_chain_debug_handle(kUnsetChainId, kUnsetDebugHandle);
            if (!tracer->was_called) {
                doubt(tracer->model, UNTRACED);
            }
        }
    }

  private:
    Tracer *tracer;
};

// Inlined, so that it is no frame of the user's tree.
__attribute__((always_inline)) inline Result<Method>
load_traced(LoadMethod *load, const Program *program, const char *name, MemoryManager *memory,
            EventTracer *own, MORE_PARAMETERS) {
    Tracer *tracer = prepare(program, name, memory, own);
    Loading loading(tracer);
    return load(program, name, memory, tracer ? tracer : own, a, b, c, d, e, f);
}

// The runner gets back what it passed in, which it may cast to its own type.
EventTracer *as_passed(EventTracer *tracer) {
    static const Tracer &example = *new (malloc(sizeof(Tracer))) Tracer(nullptr, nullptr);
    bool is_ours = tracer && !memcmp((void *)tracer, (const void *)&example, sizeof(void *));
    return is_ours ? static_cast<Tracer *>(tracer)->own : tracer;
}

} // namespace

Result<Method> wrap_load_method(const Program *program, const char *name, MemoryManager *memory,
                                EventTracer *own, MORE_PARAMETERS) {
    return load_traced(real_load_method, program, name, memory, own, a, b, c, d, e, f);
}

EventTracer *wrap_get_event_tracer(Method *method) {
    return as_passed(real_get_event_tracer(method));
}

#ifdef INSTRUMENT_MAY_BE_SHARED

#define EXPORTED __attribute__((weak, visibility("default")))

EXPORTED LoadMethod shared_load_method __asm__(SYMBOL_load_method);
EXPORTED GetTracer shared_get_event_tracer __asm__(SYMBOL_get_event_tracer);

// A library that the program links after ExecuTorch has it earlier in the search order.
template <typename Function>
static Function *next_definition(const char *symbol) {
    void *next = dlsym(RTLD_NEXT, symbol);
    return (Function *)(next ? next : dlsym(RTLD_DEFAULT, symbol));
}

Result<Method> shared_load_method(const Program *program, const char *name, MemoryManager *memory,
                                  EventTracer *own, MORE_PARAMETERS) {
    return load_traced(next_definition<LoadMethod>(SYMBOL_load_method), program, name, memory, own,
                       a, b, c, d, e, f);
}

EventTracer *shared_get_event_tracer(Method *method) {
    static GetTracer *next = next_definition<GetTracer>(SYMBOL_get_event_tracer);
    return as_passed(next(method));
}

#endif
