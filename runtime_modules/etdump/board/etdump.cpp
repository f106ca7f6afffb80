// The ExecuTorch tracer for bare-metal Cortex-M, as one unit: no heap, no lock and no library.
// The link wraps the same two functions as on a host.
#include <executorch/runtime/core/event_tracer.h>
#include <executorch/runtime/executor/program.h>

#include <new>

#include "../../cortex_m/any_abi.h"
#include "dump.cpp"

#ifndef ET_RUNTIME_NAMESPACE
#define ET_RUNTIME_NAMESPACE runtime
#endif

using namespace executorch::runtime;
using executorch::ET_RUNTIME_NAMESPACE::Method;
using executorch::ET_RUNTIME_NAMESPACE::Program;

namespace {

constexpr int MOST_METHODS = 8;

class Masked {
  public:
    Masked() {
        __asm__ volatile("mrs %0, primask\n cpsid i" : "=r"(before) : : "memory");
    }
    ~Masked() {
        __asm__ volatile("msr primask, %0" : : "r"(before) : "memory");
    }

  private:
    uint32_t before;
};

class Tracer;
const Tracer *writer; // the one run that the buffer is for

class Tracer final : public EventTracer {
  public:
    const Program *const program;
    const MemoryManager *const memory;
    char method[NAME_CAPACITY];
    bool was_called = false;

    Tracer(const Program *program, const MemoryManager *memory, const char *name)
        : program(program), memory(memory) {
        copy(method, name, NAME_CAPACITY);
    }

    // Or the virtual destructor would bring in the heap.
    static void operator delete(void *) {
    }

    void create_event_block(const char *) override {
        was_called = true;
    }

    EventTracerEntry start_profiling(const char *name, ChainID chain, DebugHandle handle) override {
        bool is_load = name && is_same(name, "Program::load_method");
        bool is_outermost =
            is_load ||
            (name && (is_same(name, "Method::execute") || is_same(name, "Method::step")));
        if (is_outermost) {
            run_begin(is_load);
        }
        EventTracerEntry entry =
            start(name ? name : "", kUnsetDelegateDebugIntId, DelegateDebugIdType::kNone);
        if (is_outermost) {
            entry.chain_id = kUnsetChainId;
            entry.debug_handle = kUnsetDebugHandle;
            outermost = (Place)entry.event_id;
        } else if (chain != kUnsetChainId) {
            entry.chain_id = chain;
            entry.debug_handle = handle;
        }
        return entry;
    }

    EventTracerEntry start_profiling_delegate(const char *name, DelegateDebugIntId id) override {
        return start(name, id, name ? DelegateDebugIdType::kStr : DelegateDebugIdType::kInt);
    }

    void end_profiling(EventTracerEntry entry) override {
        end_profiling_delegate(entry, nullptr, 0);
    }

    void end_profiling_delegate(EventTracerEntry entry, const void *metadata,
                                size_t size) override {
        if (writer == this) {
            add(entry, instrument_ticks(), metadata, size);
        }
    }

    void log_profiling_delegate(const char *name, DelegateDebugIntId id, et_timestamp_t start,
                                et_timestamp_t end, const void *metadata, size_t size) override {
        if (writer == this) {
            EventTracerEntry entry = start_profiling_delegate(name, id);
            entry.start_time = start;
            add(entry, end, metadata, size);
        }
    }

    void track_allocation(AllocatorID, size_t) override {
    }

    AllocatorID track_allocator(const char *) override {
        return 0;
    }

    Result<bool> log_evalue(const EValue &, LoggedEValueType) override {
        return true;
    }

#define IGNORE_OUTPUT(Type)                                                                        \
    Result<bool> log_intermediate_output_delegate(const char *, DelegateDebugIntId, const Type)    \
        override {                                                                                 \
        return true;                                                                               \
    }
    IGNORE_OUTPUT(executorch::aten::Tensor &)
    IGNORE_OUTPUT(ArrayRef<executorch::aten::Tensor>)
    IGNORE_OUTPUT(int &)
    IGNORE_OUTPUT(bool &)
    IGNORE_OUTPUT(double &)

    void set_delegation_intermediate_output_filter(EventTracerFilterBase *) override {
    }

  private:
    uint32_t runs = 0;
    bool has_loaded = false;
    Place outermost = 0;

    void run_end() {
        dump.finish();
        writer = nullptr;
    }

    bool claim() {
        Masked masked;
        writer = writer ? writer : this;
        return writer == this;
    }

    void run_begin(bool is_load) {
        if (writer == this) { // an error left its last run open
            run_end();
        }
        if ((is_load && has_loaded) || !instrument_is_recording()) {
            return;
        }
        if (runs == INSTRUMENT_ETDUMP_RUNS || !claim()) {
            instrument_doubt(RUNS_LEFT_OUT);
            return;
        }
        has_loaded |= is_load;
        runs += !is_load;
        if (!dump.begin(is_load ? "Default" : "Execute", method)) {
            writer = nullptr;
        }
    }

    // The entry's id is its name's place in the buffer, or else the delegate's number.
    EventTracerEntry start(const char *name, DelegateDebugIntId id, DelegateDebugIdType type) {
        EventTracerEntry entry;
        entry.event_id = writer == this && name ? (int32_t)dump.text(name) : id;
        entry.chain_id = chain_id_;
        entry.debug_handle = debug_handle_;
        entry.delegate_event_id_type = type;
        entry.start_time = writer == this ? instrument_ticks() : 0;
        return entry;
    }

    void add(const EventTracerEntry &entry, uint64_t end, const void *metadata, size_t size) {
        DelegateDebugIdType type = entry.delegate_event_id_type;
        Naming naming = type == DelegateDebugIdType::kInt   ? BY_NUMBER
                        : type == DelegateDebugIdType::kStr ? BY_DELEGATE
                                                            : BY_RUNTIME;
        int32_t id = (int32_t)entry.event_id;
        bool is_last = naming == BY_RUNTIME && (Place)id == outermost;
        dump.add({naming, (Place)id, entry.chain_id, (int32_t)entry.debug_handle,
                  naming == BY_NUMBER ? id : kUnsetDelegateDebugIntId, entry.start_time, end,
                  metadata, size},
                 is_last);
        if (is_last) {
            run_end();
        }
    }
};

alignas(Tracer) char room[MOST_METHODS * sizeof(Tracer)];
Tracer *tracers_end;

Tracer *tracer_for(const Program *program, const MemoryManager *memory, const char *name) {
    char shortened[NAME_CAPACITY];
    for (int i = 0; i < NAME_CAPACITY; i++) {
        shortened[i] = *name && i + 1 < NAME_CAPACITY ? *name++ : 0;
    }
    Masked masked;
    Tracer *tracer = (Tracer *)room;
    for (; tracers_end && tracer < tracers_end; tracer++) {
        if (tracer->program == program && tracer->memory == memory &&
            is_same(tracer->method, shortened)) {
            return tracer;
        }
    }
    if ((char *)tracer == room + sizeof(room)) {
        return nullptr;
    }
    tracers_end = tracer + 1;
    return new (tracer) Tracer(program, memory, shortened);
}

} // namespace

// The rest of load_method's parameters vary with the release. Each is a word or two.
#define MORE_PARAMETERS void *a, void *b, void *c, void *d, void *e, void *f
using LoadMethod = Result<Method>(const Program *, const char *, MemoryManager *, EventTracer *,
                                  MORE_PARAMETERS);
using GetTracer = EventTracer *(Method *);

// Not weak, so that they come out of a static library.
LoadMethod real_load_method __asm__("__real_" SYMBOL_load_method);
GetTracer real_get_event_tracer __asm__("__real_" SYMBOL_get_event_tracer);
LoadMethod wrap_load_method __asm__("__wrap_" SYMBOL_load_method);
GetTracer wrap_get_event_tracer __asm__("__wrap_" SYMBOL_get_event_tracer);

// A runner with a tracer of its own prints its own ETDump, which a second would count again.
Result<Method> wrap_load_method(const Program *program, const char *name, MemoryManager *memory,
                                EventTracer *own, MORE_PARAMETERS) {
    struct Loading {
        Tracer *tracer;
        ~Loading() {
            if (tracer && !tracer->was_called) {
                instrument_doubt(UNTRACED);
            }
        }
    } loading = {own || !name ? nullptr : tracer_for(program, memory, name)};
    if (!loading.tracer) {
        instrument_doubt(own ? OWN_TRACER : TOO_MANY_METHODS);
    }
    return real_load_method(program, name, memory, own ? own : loading.tracer, a, b, c, d, e, f);
}

EventTracer *wrap_get_event_tracer(Method *method) {
    EventTracer *tracer = real_get_event_tracer(method);
    return (uintptr_t)tracer - (uintptr_t)room < sizeof(room) ? nullptr : tracer;
}
