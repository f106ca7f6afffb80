// The statements that open and close a task, and those that use its row of words.
#include "pass.h"

namespace {

const string TASK_PREFIX = "instrument.task.";
const string DSP_TASK_PREFIX = "instrument.dsp_task.";
const string RUN = "instrument.run";
const string MARK = "instrument.mark";
const string PIN = "instrument.pin";
// Stand-ins for what is known only once the pipeline is complete. memory.cpp replaces them.
const string DESCRIPTION = "instrument_description";
const string DESCRIPTION_ID = "instrument_description_id";
// As a run's link: no hooks on a host can tell the DSP whether to record, so it does.
constexpr int NO_HOST = 1;
// Unlike the hooks, a pipeline has no unwind tables. With this they can find its caller.
const string FRAME_ADDRESS = "llvm.frameaddress.p0";

string hook_name(bool is_on_dsp, const string &hook) {
    return (is_on_dsp ? "instrument_hexagon_" : "instrument_halide_") + hook;
}

Expr call(Type type, const string &name, const vector<Expr> &arguments = {}) {
    return Call::make(type, name, arguments, Call::Extern);
}

Expr load_word(const string &buffer, int index) {
    return Load::make(UInt(64), buffer, index, Buffer<>(), Parameter(), const_true(), {});
}

Stmt store_word(const string &buffer, size_t index, const Expr &value) {
    Expr word = value.type().is_handle() ? reinterpret(UInt(64), value) : cast(UInt(64), value);
    return Store::make(buffer, word, (int)index, Parameter(), const_true(), {});
}

Stmt with_stack_words(const string &name, size_t count, const Stmt &body) {
    Expr size = (int)(count * sizeof(uint64_t));
    return LetStmt::make(name, Call::make(Handle(), Call::alloca, {size}, Call::Intrinsic), body);
}

Stmt sequence(const vector<Stmt> &statements) {
    vector<Stmt> defined;
    std::copy_if(statements.begin(), statements.end(), std::back_inserter(defined),
                 [](const Stmt &statement) { return statement.defined(); });
    return Block::make(defined);
}

// A second use of a float's sum or product could stop it from being fused, and so change a result.
bool can_be_pinned(Expr value) {
    while (const Let *let = value.as<Let>()) {
        value = let->body;
    }
    const Call *call = value.as<Call>();
    return !value.type().is_float() || value.as<Min>() || value.as<Max>() ||
           (call && call->call_type == Call::PureExtern);
}

#define TASK_WORD(field) (offsetof(HalideTask, field) / sizeof(uint64_t))
#define RUN_WORD(field) (offsetof(HalideRun, field) / sizeof(uint64_t))

class Task {
  public:
    const bool is_on_dsp;
    const int row;
    const string words;
    bool has_twins = false; // see tight_loops.cpp

    Task(Lowering &lowering, bool is_on_dsp)
        : is_on_dsp(is_on_dsp), row((int)lowering.rows.size()),
          words("instrument.words." + std::to_string(row)), lowering(lowering),
          name((is_on_dsp ? DSP_TASK_PREFIX : TASK_PREFIX) + std::to_string(row)) {
        lowering.rows.push_back({is_on_dsp});
    }

    Expr address() const {
        return Variable::make(Handle(), name);
    }

    Word new_word() {
        return {row, lowering.rows[row].size++};
    }

    Expr read(Word word) const {
        return load_word(words, word.index);
    }

    Stmt add(Word word, const Expr &amount) const {
        return store_word(words, word.index, read(word) + cast(UInt(64), amount));
    }

    // Atomic, so that the compiler neither drops it nor moves it out of its loop.
    Stmt mark(int site) const {
        return is_on_dsp ? Stmt()
                         : Atomic::make(MARK, "", store_word(words, HALIDE_MARK_WORD, site));
    }

    // A value that stays in a register may be computed on the wrong side of a mark. Stored here,
    // it cannot be late.
    Stmt pin(const Expr &value) {
        int index = new_word().index * (int)sizeof(uint64_t) / value.type().bytes();
        return Atomic::make(PIN, "",
                            Store::make(words, value, index, Parameter(), const_true(), {}));
    }

    Stmt hook(const string &hook, vector<Expr> arguments = {}) const {
        arguments.insert(arguments.begin(), address());
        return Evaluate::make(call(Int(32), hook_name(is_on_dsp, hook), arguments));
    }

    // `field` is the task's `parent` or `run`. The row can take no more words after this.
    Stmt around(const Stmt &body, int site, size_t field, const Expr &value, bool can_fail) {
        Row &place = lowering.rows[row];
        place.start = std::exchange(lowering.word_count, lowering.word_count + place.size);
        uint64_t shape = (uint64_t)site << HALIDE_SHAPE_SITE * HALIDE_SHAPE_BITS |
                         (uint64_t)place.start << HALIDE_SHAPE_START * HALIDE_SHAPE_BITS |
                         (uint64_t)place.size << HALIDE_SHAPE_SIZE * HALIDE_SHAPE_BITS |
                         (uint64_t)has_twins << HALIDE_SHAPE_TWINS * HALIDE_SHAPE_BITS;
        Expr on_error = Call::make(Handle(), Call::register_destructor,
                                   {hook_name(is_on_dsp, "end"), address()}, Call::Intrinsic);
        Stmt result = sequence({
            field == TASK_WORD(parent) ? Stmt() : store_word(name, TASK_WORD(parent), 0),
            store_word(name, field, value),
            store_word(name, TASK_WORD(shape), make_const(UInt(64), shape)),
            hook("begin"),
            can_fail ? Evaluate::make(on_error) : Stmt(),
            LetStmt::make(words, reinterpret(Handle(), load_word(name, TASK_WORD(words))), body),
            hook("finish"),
        });
        return with_stack_words(name, sizeof(HalideTask) / sizeof(uint64_t) + place.size, result);
    }

    // For a task that no other on this processor started.
    Stmt around_run(const Stmt &body, int site, const vector<Expr> &values, const Expr &is_query,
                    const Expr &link) {
        string run = is_on_dsp ? name + ".run" : RUN;
        vector<Stmt> steps = {
            store_word(run, RUN_WORD(description), call(Handle(), DESCRIPTION)),
            store_word(run, RUN_WORD(id), call(UInt(64), DESCRIPTION_ID)),
            is_on_dsp ? Stmt()
                      : store_word(run, RUN_WORD(frame), call(Handle(), FRAME_ADDRESS, {0})),
            store_word(run, RUN_WORD(link), link),
        };
        size_t size = sizeof(HalideRun) / sizeof(uint64_t);
        for (const Expr &value : values) {
            steps.push_back(store_word(run, size++, value));
        }
        Expr run_address = reinterpret(UInt(64), Variable::make(Handle(), run));
        Expr wanted = select(is_query, make_zero(UInt(64)), run_address);
        steps.push_back(around(body, site, TASK_WORD(run), wanted, true));
        return with_stack_words(run, size + lowering.memory_slots + 1, sequence(steps));
    }

  private:
    Lowering &lowering;
    const string name;
};

// These run before the pipeline has checked its arguments.
Expr unless_null(const string &buffer, const Expr &value) {
    Expr exists = reinterpret(UInt(64), buffer_of(buffer)) != 0;
    return Call::make(value.type(), Call::if_then_else, {exists, value, make_zero(value.type())},
                      Call::PureIntrinsic);
}

// A buffer's extents, or a scalar's bits: a float's as a double. Pointers have no value.
vector<Expr> argument_values(const Lowering &lowering) {
    vector<Expr> values;
    for (const Argument &argument : lowering.arguments) {
        for (int d = 0; argument.is_buffer() && d < argument.dimensions; d++) {
            Expr has_it =
                call(Int(32), Call::buffer_get_dimensions, {buffer_of(argument.name)}) > d;
            Expr extent = buffer_field(Call::buffer_get_extent, argument.name, d);
            extent =
                Call::make(Int(32), Call::if_then_else, {has_it, extent, 0}, Call::PureIntrinsic);
            values.push_back(unless_null(argument.name, extent));
        }
        if (argument.is_scalar() && !argument.type.is_handle()) {
            Expr scalar = Variable::make(argument.type, argument.name);
            values.push_back(argument.type.is_float() ? reinterpret(UInt(64), cast<double>(scalar))
                                                      : scalar);
        }
    }
    return values;
}

Expr is_bounds_query(const Lowering &lowering) {
    Expr result = const_false();
    for (const Argument &argument : lowering.arguments) {
        if (argument.is_buffer() && !lowering.target.has_feature(Target::NoBoundsQuery)) {
            Expr asks = call(Bool(), Call::buffer_is_bounds_query, {buffer_of(argument.name)});
            result = result || unless_null(argument.name, asks);
        }
    }
    return result;
}

} // namespace
