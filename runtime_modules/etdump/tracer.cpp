// One Method's tracer. It passes everything on to the runner's own, if there is one.
#include <time.h>

#include "etdump.h"

namespace {

uint64_t now() {
    timespec time = {};
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

class Tracer final : public EventTracer {
  public:
    EventTracer *const own;
    Model *model;
    bool was_called = false;

    Tracer(Model *model, EventTracer *own) : own(own), model(model) {
    }

    void create_event_block(const char *name) override {
        was_called = true;
        set_chain_debug_handle(kUnsetChainId, kUnsetDebugHandle);
        if (own) {
            own->create_event_block(name);
            set_event_tracer_debug_level(own->event_tracer_debug_level());
        }
        if (model->generation != core->generation()) {
            Model *again = model_for(model->id, model->names, model->names_size);
            model = again ? again : model;
            last = nullptr;
        }
        block.begin(model, name);
    }

    EventTracerEntry start_profiling(const char *name, ChainID chain, DebugHandle handle) override {
        EventTracerEntry entry;
        bool is_method = name && (!strncmp(name, "Method::", 8) || !strncmp(name, "Program::", 9));
        bool is_outermost = is_method && strcmp(name, "Method::init") != 0;
        bool is_placed = chain != kUnsetChainId;
        Key key = {is_placed ? chain : chain_id_, (int32_t)(is_placed ? handle : debug_handle_),
                   kUnsetDelegateDebugIntId, FROM_RUNTIME, name ? name : ""};
        if (is_outermost) {
            key.chain = kUnsetChainId; // Method::step comes with its instruction's place
            key.instruction = 0;
            open_slots = 0; // an error leaves events open, and so does a method's last step
        }
        size_t length = strlen(key.name);
        bool is_instruction = !is_placed && length > 5 && !strcmp(key.name + length - 5, "_CALL");
        Slot &slot = take_slot(entry, find(key, is_outermost || is_instruction));
        slot.is_shared = own && (is_method || own->event_tracer_profiling_level() !=
                                                  EventTracerProfilingLevel::kProfileMethodOnly);
        if (slot.is_shared) {
            slot.theirs = in_step().start_profiling(name, chain, handle);
        }
        if (slot.event && slot.event->frame) {
            if (!observe(slot.event->record)) { // so that the frame has a name if it never ends
                record_event(model, {slot.event, 0, 0, nullptr, 0});
            }
            if (is_outermost) {
                // The entry is returned in place, so it lies in the frame of the method's loop.
                method = slot.event->frame;
                core->enter(method, loader_frame ? loader_frame : &entry);
            } else {
                core->enter_within(slot.event->frame, method);
            }
        }
        slot.is_outermost = is_outermost;
        entry.start_time = now();
        return entry;
    }

    void end_profiling(EventTracerEntry entry) override {
        Slot &slot = end_event(entry, nullptr, 0);
        if (slot.event && slot.event->frame) {
            core->leave(slot.event->frame);
        }
        if (slot.is_shared) {
            in_step().end_profiling(slot.theirs);
        }
        if (slot.is_outermost) {
            block.finish();
        }
    }

    EventTracerEntry start_profiling_delegate(const char *name, DelegateDebugIntId id) override {
        EventTracerEntry entry;
        Slot &slot = take_slot(entry, find(delegate_key(name, id, TIMED_DELEGATE), false));
        if ((slot.is_shared = own)) {
            slot.theirs = in_step().start_profiling_delegate(name, id);
        }
        entry.start_time = now();
        return entry;
    }

    void end_profiling_delegate(EventTracerEntry entry, const void *metadata,
                                size_t size) override {
        Slot &slot = end_event(entry, metadata, size);
        if (slot.is_shared) {
            in_step().end_profiling_delegate(slot.theirs, metadata, size);
        }
    }

    void log_profiling_delegate(const char *name, DelegateDebugIntId id, et_timestamp_t start,
                                et_timestamp_t end, const void *metadata, size_t size) override {
        note({find(delegate_key(name, id, LOGGED_DELEGATE), false), start, end, metadata, size});
        if (own) {
            in_step().log_profiling_delegate(name, id, start, end, metadata, size);
        }
    }

    void track_allocation(AllocatorID id, size_t size) override {
        if (own) {
            own->track_allocation(id, size);
        }
    }

    AllocatorID track_allocator(const char *name) override {
        return own ? own->track_allocator(name) : 0;
    }

    Result<bool> log_evalue(const EValue &value, LoggedEValueType type) override {
        return own ? in_step().log_evalue(value, type) : Result<bool>(true);
    }

#define PASS_ON_OUTPUT(Type)                                                                       \
    Result<bool> log_intermediate_output_delegate(const char *name, DelegateDebugIntId id,         \
                                                  const Type output) override {                    \
        return own ? in_step().log_intermediate_output_delegate(name, id, output)                  \
                   : Result<bool>(true);                                                           \
    }
    PASS_ON_OUTPUT(executorch::aten::Tensor &)
    PASS_ON_OUTPUT(ArrayRef<executorch::aten::Tensor>)
    PASS_ON_OUTPUT(int &)
    PASS_ON_OUTPUT(bool &)
    PASS_ON_OUTPUT(double &)

    void set_delegation_intermediate_output_filter(EventTracerFilterBase *filter) override {
        if (own) {
            own->set_delegation_intermediate_output_filter(filter);
        }
    }

    // While a method loads: an address in the frame that lasts for as long.
    const void *loader_frame = nullptr;

  private:
    // An event that has started.
    struct Slot {
        Event *event;
        bool is_shared;
        bool is_outermost;
        EventTracerEntry theirs;
    };
    static constexpr int SLOT_COUNT = 32;

    Slot slots[SLOT_COUNT] = {};
    uint32_t open_slots = 0;
    Event *last = nullptr;
    InstrumentFrame *method = nullptr;
    Block block;

    // ExecuTorch tells only us which instruction is running.
    EventTracer &in_step() {
        own->set_chain_debug_handle(chain_id_, debug_handle_);
        return *own;
    }

    Key delegate_key(const char *name, DelegateDebugIntId id, Source source) const {
        return {chain_id_, (int32_t)debug_handle_, id, source, name ? name : ""};
    }

    Event *find(const Key &key, bool is_in_tree) {
        Event *event = last ? observe(last->follower) : nullptr;
        if (!event || !is_event(event, key)) {
            event = event_for(model, key, is_in_tree);
            if (last) {
                publish(last->follower, event);
            }
        }
        return last = event;
    }

    // Events that nest deeper than the slots go share the last.
    Slot &take_slot(EventTracerEntry &entry, Event *event) {
        int index = ~open_slots ? __builtin_ctz(~open_slots) : SLOT_COUNT - 1;
        open_slots |= 1u << index;
        entry = {};
        entry.event_id = index;
        entry.chain_id = chain_id_;
        entry.debug_handle = debug_handle_;
        return slots[index] = {event, false, false, {}};
    }

    Slot &end_event(const EventTracerEntry &entry, const void *metadata, size_t size) {
        uint64_t end = now();
        uint32_t index = (uint32_t)entry.event_id % SLOT_COUNT;
        open_slots &= ~(1u << index);
        note({slots[index].event, entry.start_time, end, metadata, size});
        return slots[index];
    }

    void note(const Occurrence &run) {
        if (run.event) {
            Occurrence safe = run;
            safe.metadata_size = run.metadata ? run.metadata_size : 0;
            count(model, safe);
            block.add(safe);
        }
    }
};

} // namespace
