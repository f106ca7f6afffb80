// The EventTracer that ExecuTorch calls on a board as each event of a method starts and ends. It
// passes the method's load and its first INSTRUMENT_ETDUMP_RUNS runs on to dump.cpp.
#include "../executorch_api.h"

namespace {

// Masks interrupts for as long as it lives.
class InterruptMask {
  public:
    InterruptMask() {
        __asm__ volatile("mrs %0, primask\n cpsid i" : "=r"(was_masked) : : "memory");
    }
    ~InterruptMask() {
        __asm__ volatile("msr primask, %0" : : "r"(was_masked) : "memory");
    }

  private:
    uint32_t was_masked;
};

class Tracer;

// There is only one buffer, so only one run is recorded at a time. This is its tracer, or null.
const Tracer *recording_tracer;

// Traces one method of one program.
class Tracer final : public EventTracer {
  public:
    const Program *const program;
    const MemoryManager *const memory;
    char method[METHOD_NAME_CAPACITY];
    bool was_called = false; // stays false if ExecuTorch was built without tracing

    Tracer(const Program *program, const MemoryManager *memory, const char *name)
        : program(program), memory(memory) {
        copy_bytes(method, name, METHOD_NAME_CAPACITY);
    }

    // Without this, the virtual destructor would bring in the heap.
    static void operator delete(void *) {
    }

    void create_event_block(const char *) override {
        was_called = true;
    }

    // A run lasts from the start to the end of its outermost event, which is the method's own.
    EventTracerEntry start_profiling(const char *name, ChainID chain, DebugHandle handle) override {
        if (!name) {
            name = "";
        }
        bool is_load = is_same_text(name, "Program::load_method");
        bool is_outermost =
            is_load || is_same_text(name, "Method::execute") || is_same_text(name, "Method::step");
        if (is_outermost) {
            begin_run(is_load);
        }
        EventTracerEntry entry =
            start_event(name, kUnsetDelegateDebugIntId, DelegateDebugIdType::kNone);
        if (is_outermost) {
            entry.chain_id = kUnsetChainId;
            entry.debug_handle = kUnsetDebugHandle;
            outermost_name = (Position)entry.event_id;
        } else if (chain != kUnsetChainId) {
            entry.chain_id = chain;
            entry.debug_handle = handle;
        }
        return entry;
    }

    EventTracerEntry start_profiling_delegate(const char *name, DelegateDebugIntId id) override {
        return start_event(name, id, name ? DelegateDebugIdType::kStr : DelegateDebugIdType::kInt);
    }

    void end_profiling(EventTracerEntry entry) override {
        end_event(entry, nullptr, 0);
    }

    void end_profiling_delegate(EventTracerEntry entry, const void *metadata,
                                size_t size) override {
        end_event(entry, metadata, size);
    }

    // The delegate has timed this event itself.
    void log_profiling_delegate(const char *name, DelegateDebugIntId id, et_timestamp_t start,
                                et_timestamp_t end, const void *metadata, size_t size) override {
        if (is_recording()) {
            EventTracerEntry entry = start_profiling_delegate(name, id);
            entry.start_time = start;
            record_event(entry, end, metadata, size);
        }
    }

    // The rest of the interface is about memory and values, which we do not record.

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
    uint32_t runs_recorded = 0; // not counting the load
    bool has_recorded_load = false;
    Position outermost_name = 0; // by which we know the event that ends the run

    bool is_recording() const {
        return recording_tracer == this;
    }

    // Returns false if another tracer has the buffer, such as one in a task that we preempted.
    bool try_take_buffer() {
        InterruptMask mask;
        if (!recording_tracer) {
            recording_tracer = this;
        }
        return is_recording();
    }

    void begin_run(bool is_load) {
        if (is_recording()) { // an error has left the last run open
            end_run();
        }
        if ((is_load && has_recorded_load) || !instrument_is_recording()) {
            return;
        }
        if (runs_recorded == INSTRUMENT_ETDUMP_RUNS || !try_take_buffer()) {
            instrument_warn(WARNING_RUNS_LEFT_OUT);
            return;
        }
        if (is_load) {
            has_recorded_load = true;
        } else {
            runs_recorded++;
        }
        // These are the names that ExecuTorch's own tracer gives to the two kinds of run.
        if (!dump_writer.begin(is_load ? "Default" : "Execute", method)) {
            recording_tracer = nullptr;
        }
    }

    void end_run() {
        dump_writer.finish();
        recording_tracer = nullptr;
    }

    // ExecuTorch hands the entry back when the event ends, so it holds all that we need then. Its
    // `event_id` is the position of the name in the buffer, or else the delegate's number.
    EventTracerEntry start_event(const char *name, DelegateDebugIntId id,
                                 DelegateDebugIdType type) {
        EventTracerEntry entry;
        entry.event_id = is_recording() && name ? (int32_t)dump_writer.add_name(name) : id;
        entry.chain_id = chain_id_;
        entry.debug_handle = debug_handle_;
        entry.delegate_event_id_type = type;
        entry.start_time = is_recording() ? instrument_ticks() : 0;
        return entry;
    }

    // The entry is passed by reference, because on an M0 a copy of it would call memcpy.
    void end_event(const EventTracerEntry &entry, const void *metadata, size_t size) {
        if (is_recording()) {
            record_event(entry, instrument_ticks(), metadata, size);
        }
    }

    static NameKind name_kind_of(const EventTracerEntry &entry) {
        switch (entry.delegate_event_id_type) {
        case DelegateDebugIdType::kInt:
            return NO_NAME;
        case DelegateDebugIdType::kStr:
            return DELEGATE_NAME;
        default:
            return RUNTIME_NAME;
        }
    }

    void record_event(const EventTracerEntry &entry, uint64_t end, const void *metadata,
                      size_t size) {
        EventRun run;
        run.name_kind = name_kind_of(entry);
        run.name = (Position)entry.event_id;
        run.chain = entry.chain_id;
        run.instruction = (int32_t)entry.debug_handle;
        run.delegate_id =
            run.name_kind == NO_NAME ? (int32_t)entry.event_id : kUnsetDelegateDebugIntId;
        run.start = entry.start_time;
        run.end = end;
        run.metadata = metadata;
        run.metadata_size = size;

        bool is_last = run.name_kind == RUNTIME_NAME && run.name == outermost_name;
        dump_writer.add_event(run, is_last);
        if (is_last) {
            end_run();
        }
    }
};

} // namespace
