// The text that a pipeline carries, and that its hooks copy into the profile:
//
//     instrument.halide VERSION NAME
//     the numbers that task.h lists, then each site's parent
//     JSON, for instrument/halide/description.py
#include "pass.h"

namespace {

constexpr int DESCRIPTION_VERSION = 1;

string json(const string &text) {
    string result = "\"";
    for (unsigned char character : text) {
        char escaped[sizeof("\\u0000")];
        std::snprintf(escaped, sizeof(escaped), "\\u%04x", character);
        bool is_plain = character >= ' ' && character != '"' && character != '\\';
        result += is_plain ? string(1, (char)character) : escaped;
    }
    return result + "\"";
}

string json(int64_t number) {
    return std::to_string(number);
}

string json_list(const vector<string> &items, const string &brackets = "[]") {
    string result;
    for (const string &item : items) {
        result += (result.empty() ? "" : ",") + item;
    }
    return brackets[0] + result + brackets[1];
}

class Describer {
  public:
    explicit Describer(const Lowering &lowering) : lowering(lowering) {
    }

    string text() const {
        int values_at = lowering.word_count;
        int memory_at = values_at + HALIDE_ARGUMENT_SETS * (1 + lowering.value_count);
        int layout[HALIDE_LAYOUT_SIZE];
        layout[HALIDE_THRESHOLD] = (int)lowering.options.threshold;
        layout[HALIDE_SITE_COUNT] = (int)lowering.sites.size();
        layout[HALIDE_WORD_COUNT] = memory_at + HALIDE_MEMORY_WORDS * (lowering.memory_slots + 1);
        layout[HALIDE_VALUE_COUNT] = lowering.value_count;
        layout[HALIDE_VALUES_AT] = values_at;
        layout[HALIDE_FUNC_COUNT] = lowering.memory_slots;
        layout[HALIDE_MEMORY_AT] = memory_at;

        string result = "instrument.halide " + json(DESCRIPTION_VERSION) + " " +
                        without_target(lowering.name) + "\n";
        for (int number : layout) {
            result += json(number) + " ";
        }
        for (const Site &site : lowering.sites) {
            result += json(site.parent) + " ";
        }
        return result + "\n" + facts();
    }

  private:
    const Lowering &lowering;

    int place(Word word) const {
        return lowering.rows[word.row].start + word.index;
    }

    // Each word, then its factor.
    string sum(const Sum &terms) const {
        vector<string> items;
        for (const auto &[word, factor] : terms) {
            items.insert(items.end(), {json(place(word)), json(factor)});
        }
        return json_list(items);
    }

    string site_row(const Site &site) const {
        string traits = string(site.is_parallel ? "p" : "") + (site.is_marked ? "m" : "") +
                        (site.is_on_dsp ? "d" : "");
        vector<string> switches;
        for (Word word : site.switches) {
            switches.push_back(json(place(word)));
        }
        auto points = lowering.points.find(site.stage);
        const Sum &repeats = points == lowering.points.end() ? site.iterations : points->second;
        return json_list({json(site.kind), json(site.name), json(site.func), json(traits),
                          sum(site.entries), sum(site.untimed_entries), sum(repeats),
                          json_list(switches)});
    }

    string func_row(const FuncFacts &func) const {
        auto is_on_dsp = [&](const auto &term) {
            return lowering.rows[term.first.row].is_on_dsp;
        };
        const Sum &points = func.computed;
        string places = std::any_of(points.begin(), points.end(), is_on_dsp) ? "d" : "";
        places +=
            points.empty() || !std::all_of(points.begin(), points.end(), is_on_dsp) ? "h" : "";
        return json_list({json(func.name), json(func.memory_slot), json(places),
                          func.is_countable ? sum(func.computed) : "null",
                          func.needed.empty() ? "null" : sum(func.needed), json(func.stack_bytes)});
    }

    static string argument_row(const Argument &argument) {
        std::ostringstream type;
        type << (argument.type.is_handle() ? Handle() : argument.type);
        string role = argument.is_scalar() ? "scalar" : argument.is_input() ? "input" : "output";
        return json_list({json(without_repeats(argument.name)), json(role),
                          json(argument.type.is_handle() ? "pointer" : type.str()),
                          json(argument.dimensions)});
    }

    string facts() const {
        vector<string> arguments, sites, funcs, loop_nest;
        for (const Argument &argument : lowering.arguments) {
            arguments.push_back(argument_row(argument));
        }
        for (const Site &site : lowering.sites) {
            sites.push_back(site_row(site));
        }
        for (const auto &entry : lowering.funcs) {
            funcs.push_back(func_row(entry.second));
        }
        for (const string &line : lowering.loop_nest) {
            loop_nest.push_back(json(line));
        }
        return json_list({"\"target\":" + json(lowering.target.to_string()),
                          "\"finished\":" + sum(lowering.finished_runs),
                          "\"arguments\":" + json_list(arguments), "\"sites\":" + json_list(sites),
                          "\"funcs\":" + json_list(funcs), "\"loop_nest\":" + json_list(loop_nest)},
                         "{}");
    }
};

// FNV-1a.
uint64_t hash_text(const string &text) {
    uint64_t hash = 0xcbf29ce484222325;
    for (unsigned char character : text) {
        hash = (hash ^ character) * 0x100000001b3;
    }
    return hash;
}

class DescriptionInserter : public IRMutator {
  public:
    explicit DescriptionInserter(const Lowering &lowering) : text(Describer(lowering).text()) {
    }

  private:
    const string text;

    using IRMutator::visit;

    Expr visit(const Call *op) override {
        if (op->name == DESCRIPTION) {
            return reinterpret(op->type, StringImm::make(text));
        }
        return op->name == DESCRIPTION_ID ? make_const(UInt(64), hash_text(text))
                                          : IRMutator::visit(op);
    }
};

} // namespace
