// Hands out counters while the pipeline is rewritten, as few as exact counts allow.
//
// Statements that always run together share one counter. A loop adds its extent to its body's
// counter once, before it starts. If the extent is constant, the body needs no counter of its own:
// its counts are a multiple of the counter outside.
#include "pass.h"

namespace {

// A function that rewrites some part of the pipeline, and returns the result.
using Rewrite = std::function<Stmt()>;

// Knows which task and which counter the statement being rewritten belongs to.
class Counters {
  public:
    // This is null in code that is not profiled. Nothing is counted there.
    Task *task = nullptr;

    bool is_in_host_task() const {
        return task && !task->is_on_dsp;
    }

    bool is_in_dsp_task() const {
        return task && task->is_on_dsp;
    }

    // Makes `sum` go up by `times` whenever the present statement runs.
    void count_into(Sum &sum, int64_t times = 1) {
        if (!task) {
            return;
        }
        if (!counter) {
            counter = task->new_word();
        }
        sum[*counter] += factor * times;
    }

    // Rewrites code under a counter of its own, which goes up by `amount` before that code runs.
    // If the code counts nothing, the counter is never made.
    Stmt with_own_counter(const Rewrite &rewrite, const Expr &amount = 1) {
        ScopedValue<std::optional<Word>> own_counter(counter, std::nullopt);
        ScopedValue<int64_t> own_factor(factor, 1);
        Stmt result = rewrite();
        if (!counter) {
            return result;
        }
        return Block::make(task->add(*counter, amount), result);
    }

    // Rewrites code that runs a constant number of times whenever the present statement runs.
    Stmt with_repeats(const Rewrite &rewrite, int64_t times) {
        ScopedValue<int64_t> repeated(factor, factor * times);
        return rewrite();
    }

  private:
    // The present statement runs `factor` times for each count of `counter`.
    std::optional<Word> counter;
    int64_t factor = 1;
};

} // namespace
