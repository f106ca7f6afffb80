// The lowering pass. It works at three moments of Halide's lowering:
//
//   after storage flattening   survey.cpp reads the schedule, while every loop and stage is there
//   before loop partitioning   counting.cpp adds counters and hooks; vectors are final by then,
//                              and no loop has been split or peeled yet
//   as a custom pass, last     memory.cpp adds hooks to the allocations that are left
#pragma once

#include <Halide.h>

#include <deque>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "../task.h"

namespace {

using namespace Halide;
using namespace Halide::Internal;
using std::string;
using std::vector;

using Environment = std::map<string, Function>;

using Stage = std::pair<string, int>; // Halide's name for a Func, and 0 for its pure definition

// A word of a task's row. Rows get their places once they are complete.
struct Word {
    int row;
    int index;
    bool operator<(const Word &other) const {
        return std::tie(row, index) < std::tie(other.row, other.index);
    }
};

// An exact count, as a sum of counters times constants. So most counts cost nothing at run time.
using Sum = std::map<Word, int64_t>;

struct Site {
    int parent;
    string kind;
    string name;
    string func; // that it belongs to
    bool is_parallel = false;
    Stage stage = {};      // of an update
    bool is_marked = true; // samples can find it
    bool is_on_dsp = false;
    Sum entries = {};
    Sum untimed_entries = {};
    Sum iterations = {};
    vector<Word> switches = {}; // set by the hooks when they stop timing it
};

struct FuncFacts {
    string name;
    bool is_inlined = false;
    bool is_countable = true; // its stores are in sight
    Sum computed = {};
    Sum needed = {};
    int64_t stack_bytes = 0;
    int memory_slot = -1;
};

// Marks an update's stores.
struct Tag {
    Stage stage;
    Parameter replaced;
    bool has_tally; // which counts its points instead
};

struct Row {
    bool is_on_dsp;
    int start = 0;
    int size = HALIDE_FIRST_COUNTER;
};

struct Options {
    bool host = false;
    bool dsp = false;
    uint32_t threshold = 0;
};

// All that is known about the pipeline being lowered.
struct Lowering {
    string name;
    Target target;
    Options options;
    vector<Argument> arguments; // outputs too

    // From the survey.
    bool was_surveyed = false;
    vector<Function> outputs = {};
    Environment environment = {};
    std::map<string, FuncFacts> funcs = {};
    int memory_slots = 0;
    vector<string> loop_nest = {};
    std::map<string, Tag> tags = {};

    // From counting.
    bool was_counted = false;
    std::deque<Site> sites = {};
    vector<Row> rows = {};
    std::map<Stage, Sum> points = {};
    Sum finished_runs = {};
    int word_count = 0;
    int value_count = 0;
};

} // namespace
