// What each statement holds: how much work at most, whether it can fail, and which stages.
#include "pass.h"

namespace {

constexpr double UNBOUNDED = 1e30;

struct Weight {
    double work = 0; // loads and stores
    bool can_fail = false;
    std::set<Stage> stages;
};

bool is_offloaded(const For *loop) {
    return loop->device_api != DeviceAPI::None && loop->device_api != DeviceAPI::Host;
}

bool is_on_stack(const Allocate *allocation) {
    int64_t count = allocation->constant_allocation_size();
    return count > 0 && !allocation->new_expr.defined() &&
           allocation->memory_type != MemoryType::Heap &&
           (allocation->memory_type == MemoryType::Register ||
            can_allocation_fit_on_stack(count * allocation->type.bytes()));
}

class Scales : public IRVisitor {
  public:
    Scales(const Lowering &lowering, const Stmt &statement) : lowering(lowering) {
        weigh(statement);
    }

    const Weight &operator[](const Stmt &statement) const {
        return weights.at(statement.get());
    }

  private:
    // An extent is often constant only once the lets around it are put in.
    static constexpr int LET_DEPTH = 4;
    // On a DSP even a hook that is switched off costs too much around a row of a few long vectors.
    // So there an inner loop of unknown extent is taken for such a row.
    static constexpr double USUAL_DSP_TRIPS = 16;

    const Lowering &lowering;
    std::map<const IRNode *, Weight> weights;
    Weight current;
    Scope<Expr> lets;
    bool is_on_dsp = lowering.target.arch == Target::Hexagon;
    int depth_on_dsp = 0;

    using IRVisitor::visit;

    Weight weigh(const Stmt &statement) {
        ScopedValue<Weight> fresh(current, Weight());
        statement.accept(this);
        // Unrolled copies share nodes, and one may lie under a longer loop than another.
        Weight &known = weights[statement.get()];
        known.work = std::max(known.work, current.work);
        known.can_fail = current.can_fail;
        known.stages = current.stages;
        return current;
    }

    void include(const Stmt &statement, double times = 1) {
        if (statement.defined()) {
            Weight weight = weigh(statement);
            current.work = std::min(current.work + times * weight.work, UNBOUNDED);
            current.can_fail |= weight.can_fail;
            current.stages.merge(weight.stages);
        }
    }

    void include_call_to_runtime() {
        current.work = UNBOUNDED;
        current.can_fail = true;
    }

    class LetExpander : public IRMutator {
      public:
        explicit LetExpander(const Scope<Expr> &lets) : lets(lets) {
        }

      private:
        const Scope<Expr> &lets;
        using IRMutator::visit;
        Expr visit(const Variable *op) override {
            const Expr *value = lets.find(op->name);
            return value && value->defined() ? *value : op;
        }
    };

    double most_trips(Expr extent) {
        for (int depth = 0; depth <= LET_DEPTH; depth++) {
            extent = simplify(remove_likelies(extent));
            Expr bound = find_constant_bound(extent, Direction::Upper);
            if (bound.defined() && as_const_int(bound)) {
                return (double)std::max<int64_t>(*as_const_int(bound), 0);
            }
            extent = LetExpander(lets).mutate(extent);
        }
        return is_on_dsp && depth_on_dsp > 0 ? USUAL_DSP_TRIPS : UNBOUNDED;
    }

    void visit(const For *op) override {
        double trips = most_trips(op->extent);
        bool leaves_processor = is_offloaded(op) && !is_on_dsp;
        ScopedValue<bool> there(is_on_dsp, is_on_dsp || op->device_api == DeviceAPI::Hexagon);
        bool repeats = is_on_dsp && !is_const_one(op->extent);
        ScopedValue<int> deeper(depth_on_dsp, depth_on_dsp + repeats);
        include(op->body, trips);
        if (op->for_type != ForType::Serial || leaves_processor) {
            include_call_to_runtime();
        }
    }

    void visit(const LetStmt *op) override {
        op->value.accept(this);
        bool is_index = op->value.type() == Int(32) && is_pure(op->value);
        ScopedBinding<Expr> binding(lets, op->name, is_index ? op->value : Expr());
        include(op->body);
    }

    void visit(const IfThenElse *op) override {
        op->condition.accept(this);
        double before = current.work;
        include(op->then_case);
        double with_then = std::exchange(current.work, before);
        include(op->else_case);
        current.work = std::max(current.work, with_then);
    }

    void visit(const Block *op) override {
        include(op->first);
        include(op->rest);
    }

    void visit(const ProducerConsumer *op) override {
        include(op->body);
        if (op->is_producer && lowering.environment.count(op->name) &&
            lowering.environment.at(op->name).has_extern_definition()) {
            current.work = UNBOUNDED;
        }
    }

    void visit(const Allocate *op) override {
        include(op->body);
        current.can_fail |= !is_on_stack(op);
    }

    void visit(const Fork *op) override {
        include(op->first);
        include(op->rest);
        include_call_to_runtime();
    }

    void visit(const Acquire *op) override {
        include(op->body);
        include_call_to_runtime();
    }

    void visit(const Atomic *op) override {
        include(op->body);
    }

    void visit(const AssertStmt *) override {
        current.can_fail = true;
    }

    void visit(const Load *op) override {
        IRVisitor::visit(op);
        current.work++;
    }

    void visit(const Store *op) override {
        IRVisitor::visit(op);
        current.work++;
        if (auto stage = stage_of_store(lowering, op)) {
            current.stages.insert(*stage);
        }
    }
};

} // namespace
