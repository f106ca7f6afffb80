// The parts of ExecuTorch that the tracers on a host and on a board both use.
//
// A tracer gets into a program through two of ExecuTorch's functions, which the link wraps with
// `--wrap`. Program::load_method is given our tracer, and Method::get_event_tracer hides it again.
#pragma once

#include <executorch/runtime/core/event_tracer.h>
#include <executorch/runtime/executor/method.h>
#include <executorch/runtime/executor/program.h>

// Older releases lack this macro.
#ifndef ET_RUNTIME_NAMESPACE
#define ET_RUNTIME_NAMESPACE runtime
#endif

using namespace executorch::runtime;
using executorch::ET_RUNTIME_NAMESPACE::Method;
using executorch::ET_RUNTIME_NAMESPACE::MethodMeta;
using executorch::ET_RUNTIME_NAMESPACE::Program;

// The rest of load_method's parameters vary with the release. Each is a word or two, so passing on
// six words passes on all of them.
#define MORE_PARAMETERS void *a, void *b, void *c, void *d, void *e, void *f
#define MORE_ARGUMENTS a, b, c, d, e, f

// The two member functions, as plain functions whose first parameter is `this`.
using LoadMethod = Result<Method>(const Program *, const char *, MemoryManager *, EventTracer *,
                                  MORE_PARAMETERS);
using GetEventTracer = EventTracer *(Method *);
