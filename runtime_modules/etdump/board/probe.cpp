// Refers to the functions of ExecuTorch's library that the board's tracer wraps, so that the build
// can learn their mangled names. ../probe.cpp does the same for a host, and explains how.
#include "../executorch_api.h"

auto load_method = &Program::load_method;
auto get_event_tracer = &Method::get_event_tracer;
