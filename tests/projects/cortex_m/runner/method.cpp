// Stands in for ExecuTorch's Method: two operators and a delegate, each of a known length.
#include <executorch/runtime/core/event_tracer_hooks.h>
#include <executorch/runtime/core/event_tracer_hooks_delegate.h>
#include <executorch/runtime/executor/method.h>

#include "../board.h"

namespace executorch::runtime {

Method::~Method() {
}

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
        SPIN(100000 * instruction);
    }
    internal::EventTracerProfileInstructionScope place(event_tracer_, 0, instruction);
    internal::EventTracerProfileOpScope call(event_tracer_, "DELEGATE_CALL");
    auto entry = event_tracer_start_profiling_delegate(event_tracer_, "convolution", -1);
    SPIN(50000);
    event_tracer_end_profiling_delegate(event_tracer_, entry, "npu", 3);
    SPIN(1000);
    event_tracer_log_profiling_delegate(event_tracer_, nullptr, 7, 1, 501, "abcd", 4);
    return Error::Ok;
}

} // namespace executorch::runtime
