#include <executorch/runtime/core/event_tracer_hooks.h>
#include <executorch/runtime/executor/program.h>

namespace executorch::runtime {

void runtime_abort() {
    abort();
}

Result<Method> Program::load_method(const char *, MemoryManager *memory, EventTracer *tracer,
                                    const NamedDataMap *, const LoadBackendOptionsMap *,
                                    Span<const Kernel>) const {
    internal::event_tracer_create_event_block(tracer, "Default");
    internal::EventTracerProfileMethodScope scope(tracer, "Program::load_method");
    return Method(this, memory, tracer, nullptr);
}

} // namespace executorch::runtime
