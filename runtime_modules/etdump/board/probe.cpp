// As ../probe.cpp, for what the board's tracer uses.
#include <executorch/runtime/executor/program.h>

#ifndef ET_RUNTIME_NAMESPACE
#define ET_RUNTIME_NAMESPACE runtime
#endif

using namespace executorch::ET_RUNTIME_NAMESPACE;

auto load_method = &Program::load_method;
auto get_event_tracer = &Method::get_event_tracer;
