// Asks the helper, instrument/halide/helper.py, for all that needs a decision or a compiler.
#include <unistd.h>

#include <climits>
#include <cstdio>

#include "pass.h"
#include "symbols.h"

namespace {

bool exists(const string &path) {
    return access(path.c_str(), F_OK) == 0;
}

// Nothing outside a build tree. In one that is not profiled, an empty path.
std::optional<string> helper_above(string folder) {
    for (; !folder.empty(); folder.erase(folder.rfind('/'))) {
        if (exists(folder + "/instrument/plan.json")) {
            string helper = folder + "/instrument/halide/helper";
            return exists(helper) ? helper : "";
        }
        if (exists(folder + "/CMakeCache.txt")) {
            return "";
        }
    }
    return std::nullopt;
}

// No path is baked in: a generator may be exported to a build that is not profiled.
string find_helper() {
    if (const char *named = std::getenv(HELPER_VARIABLE)) {
        return named;
    }
    for (const char *place : {".", "/proc/self/exe"}) {
        char path[PATH_MAX];
        if (auto helper = realpath(place, path) ? helper_above(path) : std::nullopt) {
            return *helper;
        }
    }
    return "";
}

// Its one line of output; or nothing, and then it has said why.
std::optional<string> ask_helper(vector<string> words) {
    static const string helper = find_helper();
    words.insert(words.begin(), helper);
    string command = "exec";
    for (const string &word : words) {
        command += " '" + replace_all(word, "'", "'\\''") + "'";
    }
    FILE *pipe = helper.empty() ? nullptr : popen(command.c_str(), "re");
    if (!pipe) {
        return std::nullopt;
    }
    char line[PATH_MAX] = "";
    bool has_answer = std::fgets(line, sizeof(line), pipe);
    pclose(pipe); // its status is lost to a program that ignores SIGCHLD
    return has_answer ? std::optional(string(line, std::strcspn(line, "\n"))) : std::nullopt;
}

// For a pipeline that has its hooks already, and cannot do without the answer.
string demand(const vector<string> &words) {
    std::optional<string> answer = ask_helper(words);
    if (!answer) {
        std::exit(EXIT_FAILURE);
    }
    return *answer;
}

Options ask_options(const string &pipeline, const Target &target) {
    Options options;
    std::istringstream answer(
        ask_helper({"choose", without_target(pipeline), target.to_string()}).value_or(""));
    answer >> options.host >> options.dsp >> options.threshold;
    return options;
}

} // namespace
