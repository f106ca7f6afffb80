// What recompute is measured against, and what inlined Funcs compute.
#include "pass.h"

namespace {

Expr buffer_of(const string &name) {
    return Variable::make(type_of<halide_buffer_t *>(), name + ".buffer");
}

Expr buffer_field(const string &getter, const string &name, int dimension) {
    return Call::make(Int(32), getter, {buffer_of(name), dimension}, Call::Extern);
}

vector<Expr> expressions_of(const Definition &definition) {
    vector<Expr> expressions = definition.values();
    expressions.insert(expressions.end(), definition.args().begin(), definition.args().end());
    expressions.push_back(definition.predicate());
    return expressions;
}

// Rewrites a bound in terms of the pipeline's arguments, if nothing else goes into it.
class ArgumentBinder : public IRMutator {
  public:
    bool failed = false;

    explicit ArgumentBinder(const Lowering &lowering)
        : is_for_dsp(lowering.target.arch == Target::Hexagon) {
        for (const Argument &argument : lowering.arguments) {
            if (argument.is_scalar()) {
                known[argument.name] = Variable::make(argument.type, argument.name);
            }
            for (int d = 0; argument.is_buffer() && d < argument.dimensions; d++) {
                string suffix = "." + std::to_string(d);
                known[argument.name + ".min" + suffix] =
                    buffer_field(Call::buffer_get_min, argument.name, d);
                known[argument.name + ".extent" + suffix] =
                    buffer_field(Call::buffer_get_extent, argument.name, d);
            }
        }
    }

    Expr declare(const string &name) {
        return known[name] = Variable::make(Int(32), name);
    }

  private:
    const bool is_for_dsp;
    std::map<string, Expr> known;

    using IRMutator::visit;

    Expr visit(const Variable *op) override {
        failed |= !known.count(op->name);
        return failed ? op : known.at(op->name);
    }

    Expr visit(const Let *op) override {
        known[op->name] = Variable::make(op->value.type(), op->name);
        return IRMutator::visit(op);
    }

    // No call to libm, which the pipeline itself may not need: the link would break.
    Expr visit(const Call *op) override {
        bool is_floor = starts_with(op->name, "floor_f"), is_ceil = starts_with(op->name, "ceil_f");
        if (op->call_type == Call::PureExtern && (is_floor || is_ceil)) {
            Expr value = mutate(op->args[0]);
            Expr whole = cast(op->type, cast<int64_t>(value));
            return is_floor ? select(whole > value, whole - 1, whole)
                            : select(whole < value, whole + 1, whole);
        }
        failed |= op->call_type != Call::PureIntrinsic ||
                  op->is_intrinsic({Call::signed_integer_overflow, Call::undef, Call::round});
        return IRMutator::visit(op);
    }

    Expr visit(const Cast *op) override {
        failed |= is_for_dsp && op->value.type().is_float(); // its floats need a library too
        return IRMutator::visit(op);
    }
};

// The box of each Func that the outputs depend on, whatever the schedule.
class Needs {
  public:
    vector<std::pair<string, Expr>> lets;
    std::map<string, Expr> points; // where they can be known before the pipeline runs

    explicit Needs(const Lowering &lowering) : binder(lowering) {
        vector<string> order = topological_order(lowering.outputs, lowering.environment);
        value_bounds = compute_function_value_bounds(order, lowering.environment);
        for (const Function &output : lowering.outputs) {
            const string &buffer = output.output_buffers()[0].name();
            for (int d = 0; d < output.dimensions(); d++) {
                Expr min = Variable::make(Int(32), buffer + ".min." + std::to_string(d));
                Expr extent = Variable::make(Int(32), buffer + ".extent." + std::to_string(d));
                boxes[output.name()].push_back(Interval(min, min + extent - 1));
            }
        }
        for (auto name = order.rbegin(); name != order.rend(); ++name) {
            settle(lowering.environment.at(*name));
        }
    }

  private:
    ArgumentBinder binder;
    FuncValueBounds value_bounds;
    std::map<string, Box> boxes;

    Expr name_bound(const Expr &bound, const Expr &otherwise) {
        binder.failed = false;
        Expr value = binder.mutate(simplify(remove_promises(remove_likelies(bound))));
        if (binder.failed || value.type() != Int(32)) {
            return otherwise;
        }
        lets.emplace_back("instrument.need." + std::to_string(lets.size()), value);
        return binder.declare(lets.back().first);
    }

    Box name_box(const Function &func) {
        Box box = boxes[func.name()];
        box.resize(func.dimensions());
        for (Interval &side : box.bounds) {
            side.min =
                side.has_lower_bound() ? name_bound(side.min, Interval::neg_inf()) : side.min;
            side.max =
                side.has_upper_bound() ? name_bound(side.max, Interval::pos_inf()) : side.max;
        }
        return boxes[func.name()] = box;
    }

    void require(const string &name, Box box) {
        box.used = Expr();
        merge_boxes(boxes[name], box);
    }

    void require_inputs(const Function &func, const Definition &definition, const Box &box) {
        Scope<Interval> scope;
        for (int d = 0; d < func.dimensions(); d++) {
            scope.push(func.args()[d], box[d]);
        }
        for (const ReductionVariable &variable : definition.schedule().rvars()) {
            scope.push(variable.var, Interval(variable.min, variable.min + variable.extent - 1));
        }
        vector<Expr> expressions = expressions_of(definition);
        if (!definition.is_init()) { // an update also needs the points that it writes
            expressions.push_back(Call::make(func, definition.args()));
        }
        for (const Expr &expression : expressions) {
            for (const auto &[name, required] : boxes_required(expression, scope, value_bounds)) {
                require(name, required);
            }
        }
    }

    // Every consumer of `func` is settled already.
    void settle(const Function &func) {
        Box box = name_box(func);
        vector<Definition> definitions = definitions_of(func);
        for (auto stage = definitions.rbegin(); stage != definitions.rend(); ++stage) {
            require_inputs(func, *stage, box);
            box = stage->is_init() ? box : name_box(func);
        }
        for (const ExternFuncArgument &argument : func.extern_arguments()) {
            if (argument.is_func()) { // only the extern stage itself can say
                Function input(argument.func);
                require(input.name(), Box(vector<Interval>(input.dimensions())));
            }
        }
        Expr volume = make_one(Int(64));
        for (const Interval &side : box.bounds) {
            if (!side.is_bounded()) {
                return;
            }
            volume *= max(cast<int64_t>(side.max) - cast<int64_t>(side.min) + 1, 0);
        }
        points[func.name()] = volume;
    }
};

// For one point of a stage: how often each inlined Func is evaluated. Halide evaluates it once
// for each different call.
class InlinedCalls : public IRGraphVisitor {
  public:
    std::map<string, int64_t> counts;
    bool gave_up = false;

    InlinedCalls(const Lowering &lowering, const vector<Expr> &expressions) : lowering(lowering) {
        for (const Expr &expression : expressions) {
            keep_and_include(substitute_in_all_lets(expression));
        }
    }

  private:
    static constexpr size_t MOST_CALLS = 20000;

    const Lowering &lowering;
    std::set<Expr, IRGraphDeepCompare> calls;
    vector<Expr> kept; // the visitor knows nodes by their addresses

    using IRGraphVisitor::visit;

    void keep_and_include(const Expr &expression) {
        kept.push_back(expression);
        include(expression);
    }

    void visit(const Call *op) override {
        IRGraphVisitor::visit(op);
        auto facts = lowering.funcs.find(op->name);
        if (op->call_type != Call::Halide || facts == lowering.funcs.end() ||
            !facts->second.is_inlined || (gave_up |= calls.size() > MOST_CALLS)) {
            return;
        }
        vector<Expr> place;
        for (const Expr &argument : op->args) {
            place.push_back(
                substitute_in_all_lets(simplify(common_subexpression_elimination(argument))));
        }
        if (!calls.insert(Call::make(Int(32), op->name, place, Call::PureExtern)).second) {
            return;
        }
        counts[op->name]++;
        const Function &func = lowering.environment.at(op->name);
        for (Expr value : func.values()) {
            value = qualify("instrument.", value); // or `x` in one argument could be replaced again
            for (size_t d = 0; d < place.size(); d++) {
                value = Let::make("instrument." + func.args()[d], place[d], value);
            }
            keep_and_include(substitute_in_all_lets(value));
        }
    }
};

void add_to(Sum &sum, const Sum &more, int64_t factor = 1) {
    for (const auto &[word, times] : more) {
        sum[word] += times * factor;
    }
}

void count_computed_points(Lowering &lowering) {
    for (auto &[name, facts] : lowering.funcs) {
        vector<Definition> definitions = definitions_of(lowering.environment.at(name));
        for (int stage = 0; !facts.is_inlined && stage < (int)definitions.size(); stage++) {
            const Sum &points = lowering.points[{name, stage}];
            InlinedCalls inlined(lowering, expressions_of(definitions[stage]));
            for (const auto &[callee, count] : inlined.counts) {
                add_to(lowering.funcs[callee].computed, points, count);
                lowering.funcs[callee].is_countable &= facts.is_countable && !inlined.gave_up;
            }
            // A predicate is also evaluated where it fails, and in whichever loop Halide puts it.
            for (const auto &call :
                 InlinedCalls(lowering, {definitions[stage].predicate()}).counts) {
                lowering.funcs[call.first].is_countable = false;
            }
        }
        if (!facts.is_inlined && !definitions.empty()) {
            facts.computed = lowering.points[{name, 0}];
            facts.is_countable &= !is_undef(definitions[0].values()[0]) || !facts.computed.empty();
        }
    }
}

} // namespace
