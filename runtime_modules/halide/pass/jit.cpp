// Connects JIT code to the runtime of the program that compiled it.
#include <dlfcn.h>

#include "pass.h"

// Null in a generator, and where the pass is preloaded.
extern "C" __attribute__((weak, visibility("hidden"))) bool instrument_halide_jit(HalideHooks *);

namespace {

// Null if the process records nothing.
const HalideHooks *jit_hooks() {
    static HalideHooks hooks;
    static const bool is_on = [] {
        auto *fill = &instrument_halide_jit;
        if (!fill && std::getenv(HELPER_VARIABLE)) {
            auto runtime = ask_helper({"runtime"});
            void *library = runtime ? dlopen(runtime->c_str(), RTLD_NOW) : nullptr;
            fill = library ? (decltype(fill))dlsym(library, "instrument_halide_jit") : nullptr;
        }
        return fill && fill(&hooks);
    }();
    return is_on ? &hooks : nullptr;
}

struct HookCall {
    void *task;
    int64_t first;
    int64_t second;
};

struct Forwarder {
    const char *hook;
    vector<Type> more_arguments;
    void (*target)(const HalideHooks *, const HookCall *);
};

// JIT code finds only exported symbols. So the module gets functions of the hooks' names, which
// call through a pointer. Halide's way to do that is the one that it has for destructors.
void add_forwarders(Module &module, const HalideHooks *hooks) {
    using Hooks = const HalideHooks *;
    auto end = [](Hooks hooks, const HookCall *call) {
        hooks->end(nullptr, call->task);
    };
    const Forwarder forwarders[] = {
        {"begin", {}, [](Hooks hooks, const HookCall *call) { hooks->begin(call->task); }},
        {"enter",
         {Int(32)},
         [](Hooks hooks, const HookCall *call) { hooks->enter(call->task, (int)call->first); }},
        {"leave",
         {Int(32), Int(32)},
         [](Hooks hooks, const HookCall *call) {
             hooks->leave(call->task, (int)call->first, (int)call->second);
         }},
        {"allocate",
         {Int(32), Int(64)},
         [](Hooks hooks, const HookCall *call) {
             hooks->allocate(call->task, (int)call->first, call->second);
         }},
        {"finish", {}, end},
        {"end", {}, end},
    };
    auto pointer = [](auto address) {
        return reinterpret(Handle(), make_const(UInt(64), (uint64_t)(uintptr_t)address));
    };
    auto address_of = [](const vector<Expr> &fields) {
        return Call::make(Handle(), Call::make_struct, fields, Call::Intrinsic);
    };
    for (const Forwarder &forwarder : forwarders) {
        vector<Argument> arguments;
        auto add_argument = [&](Type type) {
            string name = "argument" + std::to_string(arguments.size());
            arguments.emplace_back(name, Argument::InputScalar, type, 0, ArgumentEstimates());
            return Variable::make(type, name);
        };
        if (string(forwarder.hook) == "end") {
            add_argument(Handle()); // a destructor's user context
        }
        vector<Expr> fields = {add_argument(Handle())};
        for (Type type : forwarder.more_arguments) {
            fields.push_back(cast<int64_t>(add_argument(type)));
        }
        Expr forward = call(Int(32), "call_destructor",
                            {pointer(hooks), pointer(forwarder.target),
                             address_of({address_of(fields)}), const_true()});
        module.append(LoweredFunc(hook_name(false, forwarder.hook), arguments,
                                  Evaluate::make(forward), LinkageType::Internal, NameMangling::C));
    }
}

} // namespace
