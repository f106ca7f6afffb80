// Halide's names for Funcs and loops, and the ones that a report shows.
#include <mutex>
#include <regex>

#include "pass.h"

namespace {

// A multi-target library lowers `blur-x86-64-linux-avx2`, and so on.
string without_target(const string &pipeline) {
    return pipeline.substr(0, pipeline.find('-'));
}

// Halide adds `$1` to a name that the process has used before, as each further target does.
string without_repeats(const string &name) {
    static const std::regex repeat(R"(\$\d+)");
    return std::regex_replace(name, repeat, "");
}

bool is_before(const string &left, const string &right) {
    return std::make_pair(left.size(), left) < std::make_pair(right.size(), right);
}

// Funcs without a name are f0, f1 and so on, and count on through a multi-target library's
// targets. This maps those of a later target to those of the first.
std::map<string, string> renumbering(const string &pipeline, const Environment &environment) {
    static const std::regex unnamed(R"(f\d+)");
    static std::map<string, std::set<string>> first_names;
    static std::mutex mutex;
    if (pipeline == without_target(pipeline)) {
        return {};
    }
    std::set<string> names;
    for (const auto &entry : environment) {
        if (std::regex_match(without_repeats(entry.first), unnamed)) {
            names.insert(without_repeats(entry.first));
        }
    }
    std::lock_guard<std::mutex> lock(mutex);
    const auto &first = first_names.emplace(without_target(pipeline), names).first->second;
    vector<string> from, to;
    std::set_difference(names.begin(), names.end(), first.begin(), first.end(),
                        std::back_inserter(from));
    std::set_difference(first.begin(), first.end(), names.begin(), names.end(),
                        std::back_inserter(to));
    std::sort(from.begin(), from.end(), is_before);
    std::sort(to.begin(), to.end(), is_before);
    std::map<string, string> result;
    for (size_t i = 0; from.size() == to.size() && i < from.size(); i++) {
        result[from[i]] = to[i];
    }
    return result;
}

// By Halide's name. Funcs that the user named alike are numbered in order of creation.
std::map<string, string> shown_names(const string &pipeline, const Environment &environment) {
    auto renumbered = renumbering(pipeline, environment);
    vector<string> names;
    for (const auto &entry : environment) {
        names.push_back(entry.first);
    }
    std::sort(names.begin(), names.end(), is_before);
    std::map<string, string> shown;
    std::map<string, int> uses;
    for (const string &name : names) {
        string plain;
        for (const string &part : split_string(without_repeats(name), "_")) { // as in f3_in_f4
            plain += "_" + (renumbered.count(part) ? renumbered[part] : part);
        }
        plain.erase(0, 1);
        int earlier = uses[plain]++;
        shown[name] = earlier ? plain + "$" + std::to_string(earlier) : plain;
    }
    return shown;
}

// Halide allows no dot in a Func's name. This is the Func of a buffer, or of a loop.
string func_of(const string &name) {
    return name.substr(0, name.find('.'));
}

// Of a loop such as `f.s1.x`; or -1.
int stage_of_loop(const string &loop) {
    size_t dot = loop.find('.');
    bool has_stage = dot != string::npos && loop.compare(dot, 2, ".s") == 0;
    return has_stage ? std::atoi(loop.c_str() + dot + 2) : -1;
}

string shown_func(const Lowering &lowering, const string &func) {
    auto found = lowering.funcs.find(func);
    return found == lowering.funcs.end() ? without_repeats(func) : found->second.name;
}

string shown_loop(const Lowering &lowering, const string &loop) {
    string func = func_of(loop);
    // A sliding window's loop ends in `.$n`, and an RDom's variables are `r$x` and so on.
    string rest = replace_all(without_repeats(loop.substr(func.size())), ".$n", "");
    return shown_func(lowering, func) + replace_all(rest, "$", ".");
}

string shown_stage(const Lowering &lowering, const Stage &stage) {
    string name = shown_func(lowering, stage.first);
    return stage.second ? name + ".update(" + std::to_string(stage.second - 1) + ")" : name;
}

} // namespace
