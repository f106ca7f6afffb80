// Refers to every function of ExecuTorch's library that the tracer calls. Their mangled names vary
// with ExecuTorch's release. So the build compiles this file first, reads the names from its
// undefined symbols, and gives each to etdump.cpp as a macro such as SYMBOL_load_method.
#include "executorch_api.h"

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
