// Keeps stores out of loops with tiny bodies, where even one more shows in the run time.
#include "pass.h"

namespace {

// Moves the counters of an infallible loop into registers, and adds them to the row after it.
class LocalCounters : public IRMutator {
  public:
    explicit LocalCounters(const Task &task) : task(task) {
    }

    Stmt around(const Stmt &loop) {
        vector<Stmt> steps = {mutate(loop)};
        for (const auto &[index, place] : places) {
            steps.insert(steps.begin(), store_word(name, place, 0));
            steps.push_back(task.add({0, index}, load_word(name, place)));
        }
        return places.empty() ? loop
                              : Allocate::make(name, UInt(64), MemoryType::Register,
                                               {(int)places.size()}, const_true(), sequence(steps));
    }

  private:
    const Task &task;
    const string name = unique_name("instrument.local");
    std::map<int, int> places;

    using IRMutator::visit;

    Stmt visit(const Atomic *op) override {
        return op;
    }

    Stmt visit(const Store *op) override {
        const Add *sum = op->value.as<Add>();
        if (op->name != task.words || !sum) {
            return op;
        }
        int place = places.emplace((int)*as_const_int(op->index), places.size()).first->second;
        return store_word(name, place, load_word(name, place) + sum->b);
    }
};

class MarkRemover : public IRMutator {
  public:
    bool has_floats = false;

    using IRMutator::mutate;

    Expr mutate(const Expr &expression) override {
        has_floats |= expression.defined() && expression.type().is_float();
        return IRMutator::mutate(expression);
    }

  private:
    using IRMutator::visit;

    Stmt visit(const Atomic *op) override {
        bool is_ours = op->producer_name == MARK || op->producer_name == PIN;
        return is_ours ? Evaluate::make(0) : IRMutator::visit(op);
    }
};

// A loop with marks gets a twin without, which runs unless a sample is due. Not with floats: the
// compiler might round the two differently, and results would then vary from run to run.
Stmt tighten(Task &task, const Stmt &loop) {
    Stmt marked = LocalCounters(task).around(loop);
    MarkRemover remover;
    Stmt unmarked = remover.mutate(marked);
    if (unmarked.same_as(marked) || remover.has_floats) {
        return marked;
    }
    task.has_twins = true;
    return IfThenElse::make(task.read({0, HALIDE_UNMARKED_WORD}) != 0, unmarked, marked);
}

} // namespace
