// Adds hooks to the Funcs' allocations, once Halide has settled their sizes and lifetimes.
#include "pass.h"

namespace {

class MemoryHooks : public IRMutator {
  public:
    explicit MemoryHooks(Lowering &lowering) : lowering(lowering) {
    }

  private:
    struct Allocation {
        FuncFacts *func;
        int64_t stack_bytes;
        string size; // the variable, if it is not a constant on the stack
        int slot;
    };

    Lowering &lowering;
    string task;
    std::map<string, Allocation> live;
    std::map<FuncFacts *, int64_t> stack_bytes;
    int size_count = 0;

    using IRMutator::visit;

    Stmt hook(const Allocation &allocation, int sign) const {
        Expr bytes = Variable::make(Int(64), allocation.size) * sign;
        string name = hook_name(starts_with(task, DSP_TASK_PREFIX), "allocate");
        return Evaluate::make(
            call(Int(32), name, {Variable::make(Handle(), task), allocation.slot, bytes}));
    }

    Stmt visit(const LetStmt *op) override {
        bool is_task =
            (starts_with(op->name, TASK_PREFIX) || starts_with(op->name, DSP_TASK_PREFIX)) &&
            std::isdigit(op->name.back()) && Call::as_intrinsic(op->value, {Call::alloca});
        ScopedValue<string> inside(task, is_task ? op->name : task);
        return IRMutator::visit(op);
    }

    Stmt visit(const For *op) override {
        bool is_here = !is_offloaded(op) || starts_with(task, DSP_TASK_PREFIX);
        ScopedValue<string> inside(task, is_here ? task : "");
        return IRMutator::visit(op);
    }

    Stmt visit(const Allocate *op) override {
        auto func = lowering.funcs.find(func_of(op->name));
        if (task.empty() || func == lowering.funcs.end() || func->second.memory_slot < 0 ||
            op->new_expr.defined()) {
            return IRMutator::visit(op);
        }
        Expr bytes = make_const(Int(64), op->type.bytes());
        for (const Expr &extent : op->extents) {
            bytes *= cast<int64_t>(extent);
        }
        int place = op->memory_type == MemoryType::Stack ? HALIDE_ON_STACK : 0;
        Allocation allocation = {&func->second, 0, "", func->second.memory_slot | place};
        if (is_on_stack(op)) {
            allocation.stack_bytes = *as_const_int(simplify(bytes));
            int64_t now = stack_bytes[allocation.func] += allocation.stack_bytes;
            allocation.func->stack_bytes = std::max(allocation.func->stack_bytes, now);
        } else {
            allocation.size = "instrument.bytes." + std::to_string(size_count++);
        }
        live[op->name] = allocation;
        Stmt body = mutate(op->body);
        if (!allocation.size.empty()) {
            body = LetStmt::make(allocation.size, select(op->condition, bytes, make_zero(Int(64))),
                                 Block::make(hook(allocation, 1), body));
        }
        return Allocate::make(op->name, op->type, op->memory_type, op->extents, op->condition, body,
                              op->new_expr, op->free_function, op->padding);
    }

    Stmt visit(const Free *op) override {
        auto entry = live.extract(op->name);
        if (!entry) {
            return op;
        }
        stack_bytes[entry.mapped().func] -= entry.mapped().stack_bytes;
        return entry.mapped().size.empty() ? op : Block::make(hook(entry.mapped(), -1), op);
    }
};

class LastPass : public IRMutator {
  public:
    explicit LastPass(Lowering &lowering) : lowering(lowering) {
    }

    using IRMutator::mutate;

    Stmt mutate(const Stmt &statement) override {
        if (!lowering.was_counted) {
            return TagRemover(lowering).mutate(statement);
        }
        Stmt result = MemoryHooks(lowering).mutate(statement);
        return DescriptionInserter(lowering).mutate(result);
    }

  private:
    Lowering &lowering;
};

} // namespace
