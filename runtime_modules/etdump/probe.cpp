// Names all that the tracer uses of ExecuTorch's library. Its undefined symbols give their mangled
// names, which vary with ExecuTorch's release.
#include "etdump.h"

#pragma GCC diagnostic ignored "-Wdeprecated-declarations" // some are marked experimental

auto load_method = &Program::load_method;
auto get_event_tracer = &Method::get_event_tracer;

auto method_meta = &Program::method_meta;
auto num_instructions = &MethodMeta::num_instructions;
auto num_inputs = &MethodMeta::num_inputs;
auto num_buffers = &MethodMeta::num_memory_planned_buffers;
auto buffer_size = &MethodMeta::memory_planned_buffer_size;
auto num_backends = &MethodMeta::num_backends;
auto backend_name = &MethodMeta::get_backend_name;
