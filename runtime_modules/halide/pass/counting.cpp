// Adds the counters, and hooks around the sites that may be worth timing.
//
// Statements that always run together share one counter. A loop adds its extent to its body's
// counter once, or needs none if the extent is constant. Only after a statement that can fail
// does counting start afresh, so the counts are exact after an error too.
#include "pass.h"

namespace {

class Counting : public IRMutator {
  public:
    Counting(Lowering &lowering, const Stmt &pipeline)
        : lowering(lowering), pipeline(pipeline), scales(lowering, pipeline),
          values(argument_values(lowering)) {
        lowering.value_count = (int)values.size();
        lowering.sites.push_back({0, "pipeline", without_target(lowering.name), ""});
    }

    Stmt run() {
        bool is_on_dsp = lowering.target.arch == Target::Hexagon;
        lowering.sites[0].is_on_dsp = is_on_dsp;
        if (!is_on_dsp && !lowering.options.host) {
            return mutate(pipeline); // for the sake of what it offloads
        }
        Task root(lowering, is_on_dsp);
        task = &root;
        Stmt body = counted([&] {
            count_into(lowering.sites[0].entries);
            return mutate(pipeline);
        });
        Expr is_query = is_bounds_query(lowering);
        body = Block::make(body, IfThenElse::make(!is_query, finish_run()));
        return root.around_run(body, 0, values, is_query, is_on_dsp ? NO_HOST : 0);
    }

  private:
    // The present statement runs `factor` times for each count of `word`, which is made on demand.
    struct Flow {
        std::optional<Word> *word = nullptr;
        int64_t factor = 1;
    };
    using Step = std::function<Stmt()>;

    Lowering &lowering;
    const Stmt pipeline;
    const Scales scales;
    const vector<Expr> values;
    std::map<std::tuple<int, string, string>, int> site_numbers;
    Task *task = nullptr; // null in code that is left as it is
    Flow flow;
    int site = 0;
    int marked_site = 0;
    std::optional<Stage> stage; // being produced
    int switch_count = 0;
    int loop_depth = 0;
    bool is_infallible = false; // inside a loop that cannot fail
    Scope<> on_stack;
    std::map<string, Expr> last_point; // by Func, if its buffer may become registers

    using IRMutator::visit;

    void count_into(Sum &sum, int64_t times = 1) {
        if (task) {
            *flow.word = *flow.word ? *flow.word : task->new_word();
            sum[**flow.word] += flow.factor * times;
        }
    }

    // Runs `step` with a counter of its own, which goes up by `amount` beforehand.
    Stmt counted(const Step &step, const Expr &amount = 1) {
        std::optional<Word> word;
        ScopedValue<Flow> fresh(flow, {&word, 1});
        Stmt result = step();
        return word ? Block::make(task->add(*word, amount), result) : result;
    }

    Stmt count_finished_run() {
        Word finished = task->new_word();
        lowering.finished_runs[finished] = 1;
        return task->add(finished, 1);
    }

    Stmt finish_run() {
        Needs needs(lowering);
        vector<Stmt> steps = {count_finished_run()};
        for (const auto &[func, points] : needs.points) {
            Word word = task->new_word();
            lowering.funcs[func].needed[word] = 1;
            steps.push_back(task->add(word, points));
        }
        Stmt result = Block::make(steps);
        for (auto let = needs.lets.rbegin(); let != needs.lets.rend(); ++let) {
            result = LetStmt::make(let->first, let->second, result);
        }
        return result;
    }

    // Unrolled copies and specialisations share a site.
    int find_site(const string &kind, const string &name, const string &func) {
        auto [entry, is_new] = site_numbers.try_emplace({site, kind, name}, lowering.sites.size());
        if (is_new) {
            lowering.sites.push_back({site, kind, name, shown_func(lowering, func)});
            lowering.sites.back().is_on_dsp = task && task->is_on_dsp;
        }
        return entry->second;
    }

    Stmt timed(const Stmt &body, int number) {
        Word word = task->new_word();
        lowering.sites[number].switches.push_back(word);
        string name = "instrument.timed." + std::to_string(switch_count++);
        Expr is_timed = Variable::make(Bool(), name);
        Stmt enter = IfThenElse::make(is_timed, task->hook("enter", {number}));
        vector<Expr> arguments = {number, word.index};
        if (task->is_on_dsp) {
            arguments.emplace_back(lowering.sites[number].kind == "func" ? 1 : 0);
        }
        Stmt leave = IfThenElse::make(is_timed, task->hook("leave", arguments));
        return LetStmt::make(name, task->read(word) == 0, Block::make({enter, body, leave}));
    }

    Stmt in_site(int number, double work, const Step &step) {
        ScopedValue<int> inside(site, number);
        if (!task) {
            return step();
        }
        bool is_timed = work >= lowering.options.threshold;
        bool is_marked = !task->is_on_dsp && (is_timed || lowering.sites[number].kind == "func");
        lowering.sites[number].is_marked &= is_marked;
        count_into(lowering.sites[number].entries);
        if (!is_timed) {
            count_into(lowering.sites[number].untimed_entries);
        }
        int outer_mark = marked_site;
        ScopedValue<int> marked(marked_site, is_marked ? number : marked_site);
        Stmt result = is_timed ? timed(step(), number) : step();
        return is_marked ? sequence({task->mark(number), result, task->mark(outer_mark)}) : result;
    }

    // For code that Halide may hand to another thread.
    Stmt as_task(const Stmt &body, const Step &step) {
        if (!task) {
            return step();
        }
        Expr parent = task->address();
        Task inner(lowering, task->is_on_dsp);
        ScopedValue<Task *> within(task, &inner);
        ScopedValue<int> marked(marked_site, site);
        return inner.around(counted(step), site, TASK_WORD(parent), parent, scales[body].can_fail);
    }

    // Halide knows a wait by its shape, so nothing may come between an Acquire and the loop, the
    // Fork or the other Acquire that holds it. `first` runs in the task that follows the waits.
    Stmt task_after_waits(const Stmt &statement, const std::function<void()> &first = [] {}) {
        if (const Acquire *wait = statement.as<Acquire>()) {
            return Acquire::make(wait->semaphore, wait->count, task_after_waits(wait->body, first));
        }
        return as_task(statement, [&] {
            first();
            return steps_of(statement);
        });
    }

    Stmt visit(const Acquire *op) override {
        return task_after_waits(op);
    }

    // An async producer gets a copy of its consumer's loops. The copy is no site, and neither is
    // the loop of one iteration that marks an offload.
    bool is_own_loop(const For *op) const {
        string func = func_of(op->name);
        const auto &stages = scales[op].stages;
        auto next = stages.lower_bound({func, 0});
        if (ends_with(op->name, "__outermost")) {
            return false;
        }
        return (next != stages.end() && next->first == func) ||
               (stage && stage->first == func && !lowering.funcs.at(func).is_countable);
    }

    static Stmt with_body(const For *op, const Stmt &body, DeviceAPI device) {
        return For::make(op->name, op->min, op->extent, op->for_type, op->partition_policy, device,
                         body);
    }

    // `number` is its site, or 0.
    Stmt count_loop(const For *op, int number, DeviceAPI device) {
        ScopedValue<int> deeper(loop_depth, loop_depth + !is_const_one(op->extent));
        auto count = [&] {
            if (number) {
                count_into(lowering.sites[number].iterations);
            }
        };
        auto body = [&] {
            count();
            return steps_of(op->body);
        };
        if (op->for_type == ForType::Parallel || op->body.as<Acquire>()) {
            return with_body(op, task_after_waits(op->body, count), device);
        }
        if (scales[op->body].can_fail) {
            return with_body(op, counted(body), device);
        }
        Step plain = [&] {
            bool is_outermost = !std::exchange(is_infallible, true);
            Stmt loop = with_body(op, body(), device);
            is_infallible = !is_outermost;
            if (task && task->is_on_dsp) {
                return is_outermost ? LocalCounters(*task).around(loop) : loop;
            }
            // On the host, counts must not wait in registers for long: the process may be killed.
            uint32_t small = std::max(lowering.options.threshold, 1u);
            bool is_tight = task && scales[op->body].work < small && scales[op].work >= small;
            return is_tight ? tighten(*task, loop) : loop;
        };
        if (auto extent = as_const_int(op->extent)) {
            ScopedValue<int64_t> factor(flow.factor, flow.factor * std::max<int64_t>(*extent, 0));
            return plain();
        }
        return counted(plain, max(op->extent, 0));
    }

    int loop_site(const For *op) {
        int number = find_site("loop", shown_loop(lowering, op->name), func_of(op->name));
        lowering.sites[number].is_parallel |= op->for_type != ForType::Serial;
        return number;
    }

    Stmt serve_loop(const For *op, DeviceAPI device) {
        if (!is_own_loop(op)) {
            return count_loop(op, 0, device);
        }
        int number = loop_site(op);
        return in_site(number, scales[op].work, [&] { return count_loop(op, number, device); });
    }

    // The DSP gets a run of its own, with the same sites.
    Stmt on_dsp(const For *op) {
        Expr link = task ? load_word(RUN, RUN_WORD(link)) : make_const(UInt(64), NO_HOST);
        vector<std::pair<string, Expr>> lets = {{unique_name("instrument.link"), link}};
        vector<Expr> passed;
        for (const Expr &value : values) {
            lets.emplace_back(unique_name("instrument.value"), value);
            passed.push_back(Variable::make(value.type(), lets.back().first));
        }
        Task root(lowering, true);
        ScopedValue<Task *> within(task, &root);
        string func = func_of(op->name);
        ScopedValue<int> inside(site, find_site("func", shown_func(lowering, func), func));
        Stmt body = counted([&] {
            count_into(lowering.sites[0].entries);
            count_into(lowering.sites[site].entries);
            return is_const_one(op->extent) ? LetStmt::make(op->name, op->min, steps_of(op->body))
                                            : serve_loop(op, DeviceAPI::None);
        });
        body = root.around_run(Block::make(body, count_finished_run()), site, passed, const_false(),
                               Variable::make(UInt(64), lets[0].first));
        body = For::make(op->name + ".dsp", 0, 1, ForType::Serial, Partition::Never,
                         DeviceAPI::Hexagon, body);
        for (const auto &[name, value] : lets) {
            body = LetStmt::make(name, value, body);
        }
        return body;
    }

    Stmt offload(const For *op) {
        bool is_dsp = op->device_api == DeviceAPI::Hexagon;
        string func = func_of(op->name);
        string name = shown_func(lowering, func) + (is_dsp ? ".hexagon" : ".gpu");
        return in_site(find_site("offload", name, func), UNBOUNDED, [&]() -> Stmt {
            if (is_dsp && lowering.options.dsp) {
                return on_dsp(op);
            }
            for (const Stage &hidden : scales[op].stages) {
                lowering.funcs[hidden.first].is_countable = false;
            }
            return op;
        });
    }

    Stmt visit(const For *op) override {
        bool is_already_there = op->device_api == DeviceAPI::Hexagon && task && task->is_on_dsp;
        return is_offloaded(op) && !is_already_there ? offload(op) : serve_loop(op, op->device_api);
    }

    // A loop that is a whole branch becomes a task itself, so it is entered where the Fork is.
    Stmt branch(const Stmt &statement) {
        const For *loop = statement.as<For>();
        if (const Fork *fork = statement.as<Fork>()) {
            return branches(fork);
        }
        if (!loop || is_offloaded(loop) ||
            !(loop->for_type == ForType::Parallel || loop->body.as<Acquire>())) {
            return task_after_waits(statement);
        }
        int number = is_own_loop(loop) ? loop_site(loop) : 0;
        if (number) {
            count_into(lowering.sites[number].entries);
        }
        ScopedValue<int> inside(site, number ? number : site);
        return count_loop(loop, number, loop->device_api);
    }

    // The producer is first, and the last branch goes on with what consumes it.
    Stmt branches(const Fork *op) {
        Stmt first;
        {
            ProducerFinder finder;
            op->first.accept(&finder);
            string name = shown_func(lowering, finder.name) + ".async";
            ScopedValue<int> inside(site, find_site("fork", name, finder.name));
            count_into(lowering.sites[site].entries);
            first = branch(op->first);
        }
        return Fork::make(first, branch(op->rest));
    }

    struct ProducerFinder : IRVisitor {
        string name;
        using IRVisitor::visit;
        void visit(const ProducerConsumer *op) override {
            name = name.empty() && op->is_producer ? op->name : name;
            IRVisitor::visit(op);
        }
    };

    Stmt visit(const Fork *op) override {
        return branches(op);
    }

    Stmt visit(const ProducerConsumer *op) override {
        if (!op->is_producer || !lowering.funcs.count(op->name)) {
            return ProducerConsumer::make(op->name, op->is_producer, steps_of(op->body));
        }
        ScopedValue<std::optional<Stage>> producing(stage, Stage{op->name, 0});
        int number = find_site("func", shown_func(lowering, op->name), op->name);
        // Outside all loops, timing costs next to nothing.
        Stmt body = in_site(number, loop_depth ? scales[op].work : UNBOUNDED, [&] {
            Stmt steps = steps_of(op->body);
            auto point = last_point.extract(op->name);
            bool is_sampled = task && !task->is_on_dsp;
            return point && is_sampled ? Block::make(steps, task->pin(point.mapped())) : steps;
        });
        return ProducerConsumer::make_produce(op->name, body);
    }

    // The one update of the Func being produced that `statement` computes; else 0, or -1 for none.
    int update_in(const Stmt &statement) const {
        int found = -1;
        for (const auto &[func, number] : scales[statement].stages) {
            if (stage && func == stage->first) {
                found = found < 0 ? number : 0;
            }
        }
        return found;
    }

    Stmt steps_from(const Stmt *first, const Stmt *end) {
        vector<Stmt> done;
        while (first != end) {
            // An update's site takes all its statements, and the producers that lead up to them.
            const Stmt *after = first + 1;
            int update = 0;
            for (const Stmt *next = first; stage && !stage->second && next != end; next++) {
                int found = update_in(*next);
                if (found >= 0 && (!found || (update && found != update))) {
                    break;
                }
                update = std::max(update, found);
                after = found > 0 ? next + 1 : after;
            }
            done.push_back(update ? update_site(update, first, after) : mutate(*first));
            bool can_fail = std::any_of(first, after, [&](auto &s) { return scales[s].can_fail; });
            first = after;
            if (can_fail && first != end) {
                done.push_back(counted([&] { return steps_from(first, end); }));
                break;
            }
        }
        return Block::make(done);
    }

    Stmt update_site(int update, const Stmt *first, const Stmt *end) {
        ScopedValue<std::optional<Stage>> updating(stage, Stage{stage->first, update});
        double work = 0;
        std::for_each(first, end, [&](auto &statement) { work += scales[statement].work; });
        int number = find_site("stage", shown_stage(lowering, *stage), stage->first);
        lowering.sites[number].stage = *stage;
        return in_site(number, work, [&] { return steps_from(first, end); });
    }

    Stmt steps_of(Stmt statement) {
        vector<Stmt> steps;
        for (const Block *block; (block = statement.as<Block>()); statement = block->rest) {
            steps.push_back(block->first);
        }
        steps.push_back(statement);
        return steps_from(steps.data(), steps.data() + steps.size());
    }

    Stmt visit(const Block *op) override {
        return steps_of(op);
    }

    Stmt visit(const LetStmt *op) override {
        return LetStmt::make(op->name, op->value, steps_of(op->body));
    }

    Stmt visit(const IfThenElse *op) override {
        auto arm = [&](const Stmt &body) {
            return body.defined() ? counted([&] { return steps_of(body); }) : body;
        };
        Stmt then_case = arm(op->then_case);
        return IfThenElse::make(op->condition, then_case, arm(op->else_case));
    }

    Stmt visit(const Allocate *op) override {
        auto step = [&] {
            return steps_of(op->body);
        };
        ScopedBinding<> binding(is_on_stack(op), on_stack, op->name);
        return Allocate::make(op->name, op->type, op->memory_type, op->extents, op->condition,
                              is_on_stack(op) ? step() : counted(step), op->new_expr,
                              op->free_function, op->padding);
    }

    Stmt visit(const Evaluate *op) override {
        if (const Tag *tag = tag_of(lowering, op)) {
            count_into(lowering.points[tag->stage], op->value.type().lanes());
        }
        return op;
    }

    Stmt visit(const Store *op) override {
        std::optional<Stage> stored = stage_of_store(lowering, op);
        if (!stored ||
            !is_first_stored(definitions_of(lowering.environment.at(stored->first))[stored->second],
                             element_of(op->name))) {
            return op;
        }
        lowering.funcs[stored->first].is_countable &= task != nullptr;
        Expr place = op->index.as<Ramp>() ? op->index.as<Ramp>()->base : op->index;
        if (on_stack.contains(op->name) && as_const_int(place) && can_be_pinned(op->value)) {
            last_point[stored->first] = Load::make(op->value.type().element_of(), op->name, place,
                                                   Buffer<>(), Parameter(), const_true(), {});
        }
        if (const Tag *tag = tag_of(lowering, op); tag && tag->has_tally) {
            return op;
        }
        int lanes = op->value.type().lanes();
        auto count = [&](int64_t times) {
            count_into(lowering.points[*stored], times);
            return Stmt(op);
        };
        if (is_const_one(op->predicate)) {
            return count(lanes);
        }
        Expr active = cast(UInt(16, op->predicate.type().lanes()), op->predicate);
        active =
            active.type().is_vector() ? VectorReduce::make(VectorReduce::Add, active, 1) : active;
        return counted([&] { return count(1); }, active);
    }
};

Stmt add_counting(Lowering &lowering, const Stmt &statement) {
    lowering.was_counted = true;
    Stmt result = Counting(lowering, statement).run();
    count_computed_points(lowering);
    return TagRemover(lowering).mutate(result);
}

} // namespace
