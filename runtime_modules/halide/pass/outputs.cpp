// Sees to it that what a generator writes can be linked, whatever it is linked with.
#include "pass.h"

namespace {

using OutputFiles = std::map<OutputFileType, string>;

bool is_instrumented(const Module &module) {
    struct Finder : IRGraphVisitor {
        bool found = false;
        using IRGraphVisitor::visit;
        void visit(const Call *op) override {
            found |= op->name == hook_name(false, "begin") || op->name == hook_name(true, "begin");
        }
    } finder;
    for (const LoweredFunc &function : module.functions()) {
        if (function.body.defined()) {
            function.body.accept(&finder);
        }
    }
    return finder.found;
}

// The C backend wants OpenMP for an atomic store. Its code has unwind tables, and no LLVM.
class ForCBackend : public IRMutator {
    using IRMutator::visit;

    Stmt visit(const Atomic *op) override {
        const Store *store = op->body.as<Store>();
        if (op->producer_name == PIN) {
            return op->body;
        }
        if (op->producer_name != MARK || !store) {
            return IRMutator::visit(op);
        }
        Expr words = Variable::make(Handle(), store->name);
        return Evaluate::make(call(Int(32), hook_name(false, "mark"), {words, store->value}));
    }

    Expr visit(const Call *op) override {
        return op->name == FRAME_ADDRESS ? make_zero(Handle()) : IRMutator::visit(op);
    }
};

Module for_c_backend(const Module &module) {
    Module copy(module.name(), module.target(), module.get_metadata_name_map());
    copy.set_any_strict_float(module.any_strict_float());
    for (LoweredFunc function : module.functions()) {
        function.body = ForCBackend().mutate(function.body);
        copy.append(function);
    }
    for (const auto &buffer : module.buffers()) {
        copy.append(buffer);
    }
    for (const Module &submodule : module.submodules()) {
        copy.append(submodule);
    }
    return copy;
}

// Aside until it is done, or after a failure the next build would take the file for finished.
void attach_hooks(const string &kind, const Target &target, const string &file) {
    string draft = file + ".draft";
    std::rename(file.c_str(), draft.c_str());
    demand({"attach", kind, target.to_string(), draft});
    std::rename(draft.c_str(), file.c_str());
}

void compile_with_hooks(const Module &module, OutputFiles files,
                        void (*compile)(const Module *, const OutputFiles &)) {
    if (auto source = files.extract(OutputFileType::c_source)) {
        Module copy = for_c_backend(module);
        compile(&copy, {{source.key(), source.mapped()}});
        attach_hooks("source", module.target(), source.mapped());
    }
    compile(&module, files);
    for (const auto &[type, file] : files) {
        if (type == OutputFileType::object || type == OutputFileType::static_library) {
            attach_hooks(type == OutputFileType::object ? "object" : "archive", module.target(),
                         file);
        }
    }
}

} // namespace
