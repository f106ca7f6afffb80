// Writes down the loop nest as scheduled, and tags each update's stores with their stage.
//
// Later on, a stage may have no loop left to tell it by. The tag is a scalar Parameter in the
// place where a Store can name its buffer's: every pass carries it along, and none acts on it.
//
// A vectorised reduction stores fewer lanes than it computes. So it gets a tally: a call by its
// tag's name, which vectorising widens to all the lanes.
#include "pass.h"

namespace {

vector<Definition> definitions_of(const Function &func) {
    vector<Definition> definitions;
    if (func.has_pure_definition() && !func.has_extern_definition()) {
        definitions.push_back(func.definition());
        definitions.insert(definitions.end(), func.updates().begin(), func.updates().end());
    }
    return definitions;
}

// 0 unless the buffer holds a later element of a Tuple.
size_t element_of(const string &buffer) {
    size_t dot = buffer.find('.');
    return dot == string::npos ? 0 : (size_t)std::atoi(buffer.c_str() + dot + 1);
}

bool is_stored(const Definition &definition, size_t element) {
    return element < definition.values().size() && !is_undef(definition.values()[element]);
}

// A point is counted at the first element that its stage stores.
bool is_first_stored(const Definition &definition, size_t element) {
    for (size_t earlier = 0; earlier < element; earlier++) {
        if (is_stored(definition, earlier)) {
            return false;
        }
    }
    return true;
}

class Survey : public IRMutator {
  public:
    explicit Survey(Lowering &lowering) : lowering(lowering) {
    }

  private:
    Lowering &lowering;
    std::map<string, int> next_stage; // by buffer: stages come in order
    std::map<string, int> loop_stage; // by Func: that of its innermost loop
    int depth = 0;
    Expr lanes;        // the sum of the vectorised loops' variables, if there are any
    string latest_tag; // of the present Atomic
    bool wants_tally = false;

    using IRMutator::visit;

    template <typename Node>
    Stmt nested(const string &line, const Node *op) {
        lowering.loop_nest.push_back(string(2 * depth, ' ') + line);
        ScopedValue<int> deeper(depth, depth + 1);
        return IRMutator::visit(op);
    }

    Stmt visit(const ProducerConsumer *op) override {
        if (!op->is_producer) {
            return IRMutator::visit(op);
        }
        for (auto &[buffer, stage] : next_stage) {
            stage = func_of(buffer) == op->name ? 0 : stage;
        }
        return nested("produce " + shown_func(lowering, op->name), op);
    }

    Stmt visit(const Allocate *op) override {
        bool is_func = lowering.funcs.count(func_of(op->name));
        if (is_func && (op->name == func_of(op->name) || ends_with(op->name, ".0"))) {
            return nested("store " + shown_func(lowering, func_of(op->name)), op);
        }
        return IRMutator::visit(op);
    }

    Stmt visit(const Fork *op) override {
        return nested("fork", op);
    }

    Stmt visit(const For *op) override {
        std::ostringstream line;
        line << op->for_type << op->device_api << " " << shown_loop(lowering, op->name);
        if (is_const(op->extent)) {
            line << " (" << op->extent << ")";
        }
        ScopedValue<int> stage(loop_stage[func_of(op->name)], stage_of_loop(op->name));
        ScopedValue<Expr> wider(lanes, lanes);
        if (op->for_type == ForType::Vectorized) {
            Expr lane = Variable::make(Int(32), op->name);
            lanes = lanes.defined() ? lanes + lane : lane;
        }
        return nested(line.str(), op);
    }

    Stmt visit(const Atomic *op) override {
        ScopedValue<bool> tallying(wants_tally, lanes.defined());
        latest_tag.clear();
        Stmt result = IRMutator::visit(op);
        if (!wants_tally || latest_tag.empty()) {
            return result;
        }
        Expr tally = Call::make(Int(32), std::exchange(latest_tag, ""), {lanes}, Call::Extern);
        return Block::make(Evaluate::make(tally), result);
    }

    // Each branch, as of a specialisation, has all the stages that follow.
    Stmt visit(const IfThenElse *op) override {
        auto before = next_stage;
        Stmt then_case = mutate(op->then_case);
        std::swap(before, next_stage);
        if (op->else_case.defined()) {
            lowering.loop_nest.push_back(string(2 * depth, ' ') + "otherwise");
        }
        Stmt else_case = mutate(op->else_case);
        for (const auto &[buffer, stage] : before) {
            next_stage[buffer] = std::max(next_stage[buffer], stage);
        }
        bool is_same = then_case.same_as(op->then_case) && else_case.same_as(op->else_case);
        return is_same ? op : IfThenElse::make(op->condition, then_case, else_case);
    }

    Stmt visit(const Store *op) override {
        auto found = lowering.environment.find(func_of(op->name));
        if (found == lowering.environment.end() || found->second.updates().empty()) {
            return op;
        }
        vector<Definition> definitions = definitions_of(found->second);
        int last = (int)definitions.size() - 1;
        int stage = std::min(std::max(next_stage[op->name], loop_stage[found->first]), last);
        while (stage < last && !is_stored(definitions[stage], element_of(op->name))) {
            stage++;
        }
        next_stage[op->name] = stage + 1;
        if (stage == 0) {
            return op;
        }
        string tag = "instrument.tag." + std::to_string(lowering.tags.size());
        lowering.tags[latest_tag = tag] = {{found->first, stage}, op->param, wants_tally};
        return Store::make(op->name, op->value, op->index, Parameter(Int(32), false, 0, tag),
                           op->predicate, op->alignment);
    }
};

Stmt survey(Lowering &lowering, const Stmt &statement, const vector<Function> &outputs,
            const Environment &environment) {
    lowering.was_surveyed = true;
    lowering.outputs = outputs;
    lowering.environment = environment;
    for (const auto &[name, shown] : shown_names(lowering.name, environment)) {
        const Function &func = environment.at(name);
        FuncFacts &facts = lowering.funcs[name];
        facts.name = shown;
        facts.is_inlined = func.can_be_inlined() && !func.has_extern_definition() &&
                           func.schedule().compute_level().is_inlined();
        facts.is_countable = !func.has_extern_definition();
        facts.memory_slot = facts.is_inlined ? -1 : lowering.memory_slots++;
    }
    return Survey(lowering).mutate(statement);
}

const Tag *tag_of(const Lowering &lowering, const Store *store) {
    auto tag = lowering.tags.find(store->param.defined() ? store->param.name() : "");
    return tag == lowering.tags.end() ? nullptr : &tag->second;
}

const Tag *tag_of(const Lowering &lowering, const Evaluate *tally) {
    auto tag = lowering.tags.find(tally->value.as<Call>() ? tally->value.as<Call>()->name : "");
    return tag == lowering.tags.end() ? nullptr : &tag->second;
}

// The stage whose point this store computes, if it is a Func's.
std::optional<Stage> stage_of_store(const Lowering &lowering, const Store *store) {
    auto func = lowering.environment.find(func_of(store->name));
    string rest = store->name.substr(func_of(store->name).size());
    if (func == lowering.environment.end() || func->second.has_extern_definition() ||
        rest.find_first_not_of(".0123456789") != string::npos) {
        return std::nullopt;
    }
    const Tag *tag = tag_of(lowering, store);
    return tag ? tag->stage : Stage{func->first, 0};
}

class TagRemover : public IRMutator {
  public:
    explicit TagRemover(const Lowering &lowering) : lowering(lowering) {
    }

  private:
    const Lowering &lowering;

    using IRMutator::visit;

    Stmt visit(const Store *op) override {
        const Tag *tag = tag_of(lowering, op);
        return tag ? Store::make(op->name, op->value, op->index, tag->replaced, op->predicate,
                                 op->alignment)
                   : op;
    }

    Stmt visit(const Evaluate *op) override {
        return tag_of(lowering, op) ? Evaluate::make(0) : op;
    }
};

} // namespace
