// Connects JIT code to the runtime of the program that compiled it.
//
// JIT code can find only exported symbols, and the hooks are hidden. So the module gets a
// forwarder for each hook: a small function of the hook's name, which calls it through a pointer.
#include <dlfcn.h>

#include "pass.h"

// The runtime defines this. It fills in the hooks, and tells whether the process records. It is
// null in a generator, and where the pass is preloaded.
extern "C" __attribute__((weak, visibility("hidden"))) bool instrument_halide_jit(HalideHooks *);

namespace {

using GetHooks = decltype(&instrument_halide_jit);

// Finds instrument_halide_jit(), or returns null. A program that was not built with the runtime
// gets it as a library, if the pass is preloaded.
GetHooks find_get_hooks() {
    if (instrument_halide_jit || !std::getenv(HELPER_VARIABLE)) {
        return instrument_halide_jit;
    }
    std::optional<string> path = ask_helper({"runtime"});
    if (!path) {
        return nullptr;
    }
    void *library = dlopen(path->c_str(), RTLD_NOW);
    return library ? (GetHooks)dlsym(library, "instrument_halide_jit") : nullptr;
}

// Returns the hooks, or null if the process records nothing.
const HalideHooks *jit_hooks() {
    static HalideHooks hooks;
    static const GetHooks get_hooks = find_get_hooks();
    static const bool is_recording = get_hooks && get_hooks(&hooks);
    return is_recording ? &hooks : nullptr;
}

// The arguments of a hook, as a forwarder packs them. Only those that the hook takes are there.
struct HookCall {
    void *task;
    int64_t first;
    int64_t second;
};

void unpack_begin(const HalideHooks *hooks, const HookCall *call) {
    hooks->begin(call->task);
}

void unpack_enter(const HalideHooks *hooks, const HookCall *call) {
    hooks->enter(call->task, (int)call->first);
}

void unpack_leave(const HalideHooks *hooks, const HookCall *call) {
    hooks->leave(call->task, (int)call->first, (int)call->second);
}

void unpack_allocate(const HalideHooks *hooks, const HookCall *call) {
    hooks->allocate(call->task, (int)call->first, call->second);
}

void unpack_end(const HalideHooks *hooks, const HookCall *call) {
    hooks->end(nullptr, call->task);
}

// Describes the forwarder of one hook.
struct Forwarder {
    const char *hook;
    void (*unpack)(const HalideHooks *, const HookCall *);
    vector<Type> arguments_after_task = {};
    bool is_destructor = false; // if so, it gets a user context before the task
};

Expr constant_pointer(uintptr_t address) {
    return reinterpret(Handle(), make_const(UInt(64), (uint64_t)address));
}

// Returns the address of a struct on the stack, which holds `fields`.
Expr address_of_struct(const vector<Expr> &fields) {
    return Call::make(Handle(), Call::make_struct, fields, Call::Intrinsic);
}

LoweredFunc make_forwarder(const Forwarder &forwarder, const HalideHooks *hooks) {
    vector<Argument> arguments;
    auto add_argument = [&](Type type) {
        string name = "argument" + std::to_string(arguments.size());
        arguments.emplace_back(name, Argument::InputScalar, type, 0, ArgumentEstimates());
        return Variable::make(type, name);
    };
    if (forwarder.is_destructor) {
        add_argument(Handle());
    }
    vector<Expr> hook_call = {add_argument(Handle())};
    for (Type type : forwarder.arguments_after_task) {
        hook_call.push_back(cast<int64_t>(add_argument(type)));
    }
    // Halide's IR has no call through a pointer, but its runtime has one for destructors:
    // call_destructor(context, function, &object, true) calls function(context, object).
    Expr context = constant_pointer((uintptr_t)hooks);
    Expr function = constant_pointer((uintptr_t)forwarder.unpack);
    Expr object = address_of_struct(hook_call);
    Expr call = extern_call(Int(32), "call_destructor",
                            {context, function, address_of_struct({object}), const_true()});
    return LoweredFunc(hook_name(/*is_on_dsp=*/false, forwarder.hook), arguments,
                       Evaluate::make(call), LinkageType::Internal, NameMangling::C);
}

// Adds a forwarder for each hook to a module that is about to be compiled just in time.
void add_forwarders(Module &module, const HalideHooks *hooks) {
    const Forwarder forwarders[] = {
        {"begin", unpack_begin},
        {"enter", unpack_enter, {Int(32)}},
        {"leave", unpack_leave, {Int(32), Int(32)}},
        {"allocate", unpack_allocate, {Int(32), Int(64)}},
        {"finish", unpack_end},
        {"end", unpack_end, {}, /*is_destructor=*/true},
    };
    for (const Forwarder &forwarder : forwarders) {
        module.append(make_forwarder(forwarder, hooks));
    }
}

} // namespace
