// The ExecuTorch tracer for bare-metal Cortex-M. It uses no heap, no lock and no library.
//
// This file joins the others into one translation unit, and gives a tracer to each method that the
// program loads. ../executorch_api.h says how it gets the chance.
#include <new>

#include "../../cortex_m/any_abi.h"
#include "../executorch_api.h"

// clang-format off
#include "dump.cpp"
#include "tracer.cpp"
// clang-format on

namespace {

constexpr int MAX_TRACERS = 8;

// This is raw storage, because firmware need not run constructors.
alignas(Tracer) char tracer_storage[MAX_TRACERS * sizeof(Tracer)];
Tracer *tracers_end; // null until the first is made

bool is_our_tracer(const EventTracer *tracer) {
    return (uintptr_t)tracer - (uintptr_t)tracer_storage < sizeof(tracer_storage);
}

// Copies a method's name, cut to fit and padded with zeros.
void copy_method_name(char *to, const char *name) {
    for (int i = 0; i < METHOD_NAME_CAPACITY; i++) {
        bool has_more = *name && i + 1 < METHOD_NAME_CAPACITY;
        to[i] = has_more ? *name++ : 0;
    }
}

// Finds or makes the tracer of a method. Returns null if all are in use.
Tracer *tracer_for(const Program *program, const MemoryManager *memory, const char *name) {
    char short_name[METHOD_NAME_CAPACITY];
    copy_method_name(short_name, name);
    InterruptMask mask;
    Tracer *tracer = (Tracer *)tracer_storage;
    for (; tracers_end && tracer < tracers_end; tracer++) {
        if (tracer->program == program && tracer->memory == memory &&
            is_same_text(tracer->method, short_name)) {
            return tracer;
        }
    }
    if ((char *)tracer == tracer_storage + sizeof(tracer_storage)) {
        return nullptr;
    }
    tracers_end = tracer + 1;
    return new (tracer) Tracer(program, memory, short_name);
}

// Warns, once a method has loaded, if ExecuTorch never called its tracer. It does so in a
// destructor, so that the result of the load can be returned without being moved.
struct TracingCheck {
    Tracer *tracer;

    ~TracingCheck() {
        if (tracer && !tracer->was_called) {
            instrument_warn(WARNING_UNTRACED);
        }
    }
};

} // namespace

// The real functions are not weak here, so that the linker pulls them out of a static library.
LoadMethod real_load_method __asm__("__real_" SYMBOL_load_method);
GetEventTracer real_get_event_tracer __asm__("__real_" SYMBOL_get_event_tracer);
LoadMethod wrap_load_method __asm__("__wrap_" SYMBOL_load_method);
GetEventTracer wrap_get_event_tracer __asm__("__wrap_" SYMBOL_get_event_tracer);

// A program that passes a tracer of its own keeps it, and gets none of ours. It prints its own
// ETDump, and with a second one the report would count each event twice.
Result<Method> wrap_load_method(const Program *program, const char *name, MemoryManager *memory,
                                EventTracer *user_tracer, MORE_PARAMETERS) {
    Tracer *tracer = nullptr;
    if (!user_tracer && name) {
        tracer = tracer_for(program, memory, name);
    }
    if (!tracer) {
        instrument_warn(user_tracer ? WARNING_OWN_TRACER : WARNING_TOO_MANY_METHODS);
    }
    TracingCheck check = {tracer};
    return real_load_method(program, name, memory, user_tracer ? user_tracer : tracer,
                            MORE_ARGUMENTS);
}

// A program that passed no tracer gets none back.
EventTracer *wrap_get_event_tracer(Method *method) {
    EventTracer *tracer = real_get_event_tracer(method);
    return is_our_tracer(tracer) ? nullptr : tracer;
}
