// The pass as one unit, and the places where it joins libHalide. Each file uses only those above.
#include <atomic>

#include "symbols.h"

// clang-format off
#include "names.cpp"
#include "survey.cpp"
#include "weights.cpp"
#include "needs.cpp"
#include "tasks.cpp"
#include "tight_loops.cpp"
#include "counting.cpp"
#include "description.cpp"
#include "memory.cpp"
#include "helper.cpp"
#include "jit.cpp"
#include "outputs.cpp"
#include "offload.cpp"
// clang-format on

extern "C" __attribute__((weak, visibility("hidden"))) void instrument_halide_discard();

namespace {

thread_local Lowering *lowering_now;
thread_local const Module *module_for_dsp;
std::atomic<bool> is_generator, has_written_code, has_jit_code;

// libHalide's own function, wherever it and other copies of the pass are in the search order.
template <typename Function>
Function *original(const char *symbol) {
    Dl_info library = {};
    dladdr((void *)&get_host_target, &library);
    return (Function *)dlsym(dlopen(library.dli_fname, RTLD_LAZY | RTLD_NOLOAD), symbol);
}

// A generator has the runtime if it shares a library with the project's programs.
void leave_no_profile() {
    if (instrument_halide_discard) {
        instrument_halide_discard();
    }
}

// A program that only wrote pipelines to files is a generator too, though nothing said so.
__attribute__((destructor)) void judge_program() {
    if (has_written_code && !has_jit_code) {
        leave_no_profile();
    }
}

Options jit_options(const Target &target) {
    bool is_native = target.arch == Target::X86 && target.bits == 64;
    const HalideHooks *hooks = is_native && !is_generator ? jit_hooks() : nullptr;
    has_jit_code = true;
    return hooks ? Options{true, false, hooks->threshold} : Options();
}

} // namespace

#define STANDS_IN(symbol) __asm__(symbol) __attribute__((visibility("default")))

decltype(lower) instrument_lower STANDS_IN(SYMBOL_LOWER);
decltype(storage_flattening) instrument_flatten STANDS_IN(SYMBOL_FLATTEN);
decltype(partition_loops) instrument_partition STANDS_IN(SYMBOL_PARTITION);
decltype(execute_generator) instrument_generate STANDS_IN(SYMBOL_GENERATE);
void instrument_compile(const Module *, const OutputFiles &) STANDS_IN(SYMBOL_COMPILE);
decltype(compile_module_to_hexagon_shared_object)
    instrument_link_for_dsp STANDS_IN(SYMBOL_LINK_FOR_DSP);
decltype(Elf::Object::parse_object) instrument_parse_object STANDS_IN(SYMBOL_PARSE_OBJECT);

Module instrument_lower(const vector<Function> &outputs, const string &name, const Target &target,
                        const vector<Argument> &inputs, LinkageType linkage,
                        const vector<Stmt> &requirements, bool traces,
                        const vector<IRMutator *> &custom_passes) {
    bool is_jit = target.has_feature(Target::JIT);
    Lowering lowering = {name, target, is_jit ? jit_options(target) : ask_options(name, target),
                         inputs};
    for (const Function &output : outputs) {
        for (const Parameter &buffer : output.output_buffers()) {
            lowering.arguments.emplace_back(buffer.name(), Argument::OutputBuffer, buffer.type(),
                                            buffer.dimensions(), ArgumentEstimates());
        }
    }
    bool is_wanted = lowering.options.host || lowering.options.dsp;
    LastPass last(lowering);
    vector<IRMutator *> passes = custom_passes;
    if (is_wanted) {
        passes.push_back(&last);
    }
    ScopedValue<Lowering *> now(lowering_now, is_wanted ? &lowering : nullptr);
    Module module = original<decltype(lower)>(SYMBOL_LOWER)(outputs, name, target, inputs, linkage,
                                                            requirements, traces, passes);
    if (is_jit && lowering.was_counted) {
        add_forwarders(module, jit_hooks());
    }
    return module;
}

Stmt instrument_flatten(Stmt statement, const vector<Function> &outputs,
                        const Environment &environment, const Target &target) {
    auto *flatten = original<decltype(storage_flattening)>(SYMBOL_FLATTEN);
    statement = flatten(statement, outputs, environment, target);
    return lowering_now ? survey(*lowering_now, statement, outputs, environment) : statement;
}

Stmt instrument_partition(Stmt statement) {
    if (lowering_now && lowering_now->was_surveyed && !lowering_now->was_counted) {
        statement = add_counting(*lowering_now, statement);
    }
    return original<decltype(partition_loops)>(SYMBOL_PARTITION)(statement);
}

void instrument_generate(const ExecuteGeneratorArgs &arguments) {
    is_generator = true;
    leave_no_profile();
    original<decltype(execute_generator)>(SYMBOL_GENERATE)(arguments);
}

void instrument_compile(const Module *module, const OutputFiles &files) {
    auto *compile = original<decltype(instrument_compile)>(SYMBOL_COMPILE);
    has_written_code = true;
    // With submodules, Halide embeds them and may come here again.
    static thread_local bool is_compiling;
    if (!is_compiling && is_instrumented(*module)) {
        ScopedValue<bool> compiling(is_compiling, true);
        compile_with_hooks(*module, files, compile);
    } else {
        compile(module, files);
    }
}

Buffer<uint8_t> instrument_link_for_dsp(const Module &module) {
    ScopedValue<const Module *> now(module_for_dsp, is_instrumented(module) ? &module : nullptr);
    return original<decltype(instrument_link_for_dsp)>(SYMBOL_LINK_FOR_DSP)(module);
}

std::unique_ptr<Elf::Object> instrument_parse_object(const char *data, size_t size) {
    auto *parse = original<decltype(instrument_parse_object)>(SYMBOL_PARSE_OBJECT);
    std::unique_ptr<Elf::Object> object = parse(data, size);
    if (module_for_dsp) {
        vector<char> hooks =
            read_entire_file(demand({"offload", module_for_dsp->target().to_string()}));
        merge_objects(*object, *parse(hooks.data(), hooks.size()));
    }
    return object;
}
