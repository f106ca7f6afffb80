#include <executorch/runtime/core/event_tracer_hooks.h>
#include <executorch/runtime/executor/method.h>

namespace executorch::runtime {

Method::~Method() = default;

EventTracer *Method::get_event_tracer() {
    return event_tracer_;
}

Error Method::execute() {
    internal::event_tracer_create_event_block(event_tracer_, "Execute");
    internal::EventTracerProfileMethodScope scope(event_tracer_, "Method::execute");
    DebugHandle instruction = 0;
    for (const char *kernel : {"native_call_add.out", "native_call_relu.out"}) {
        internal::EventTracerProfileInstructionScope place(event_tracer_, 0, instruction++);
        internal::EventTracerProfileOpScope call(event_tracer_, "OPERATOR_CALL");
        internal::EventTracerProfileOpScope work(event_tracer_, kernel);
    }
    return Error::Ok;
}

} // namespace executorch::runtime
