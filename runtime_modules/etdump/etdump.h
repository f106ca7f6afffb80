// The ExecuTorch event tracer. docs/executorch.md explains the method.
//
// It is compiled against the project's own ExecuTorch headers, and uses nothing of the C++ library.
#pragma once

#include <executorch/runtime/core/event_tracer.h>
#include <executorch/runtime/executor/method.h>
#include <executorch/runtime/executor/program.h>
#include <pthread.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "../core/instrument_core.h"

#ifndef ET_RUNTIME_NAMESPACE
#define ET_RUNTIME_NAMESPACE runtime
#endif

namespace {

using namespace executorch::runtime;
using executorch::ET_RUNTIME_NAMESPACE::Method;
using executorch::ET_RUNTIME_NAMESPACE::MethodMeta;
using executorch::ET_RUNTIME_NAMESPACE::Program;

constexpr char MODULE[] = "etdump";
constexpr int SAMPLE_SIZE = 256;
constexpr int EVENT_BUCKETS = 1024;
constexpr uint32_t MOST_EVENTS = 50000; // of one model
constexpr size_t LONGEST_METADATA = 64 * 1024;

enum Doubt : uint32_t { UNTRACED = 1, EVENTS_LOST = 2 };

// The next two are in the profile file. instrument/executorch/records.py reads them.
struct ModelRecord {
    uint32_t tag; // 'M'
    uint32_t doubts;
    uint64_t id;
    // then the method's name and its backends' names, each ending in a zero
};

enum Source : uint32_t { FROM_RUNTIME, TIMED_DELEGATE, LOGGED_DELEGATE };

struct EventRecord {
    uint32_t tag; // 'E'
    uint32_t number;
    uint64_t model;
    int32_t chain;
    int32_t instruction;
    int32_t delegate_id;
    Source source;
    uint32_t name_size;
    uint32_t metadata_size;
    uint64_t first_start;
    uint64_t first_end;
    uint64_t runs;
    uint64_t total;
    uint64_t least_inverted; // so that zero means none yet
    uint64_t most;
    float sample[SAMPLE_SIZE]; // all runs at first, and then a fair choice of them
    // then its name, and the metadata of its first run
};

// What tells one of a method's events from the others.
struct Key {
    int32_t chain;
    int32_t instruction;
    int32_t delegate_id;
    Source source;
    const char *name; // may be empty
};

struct Event {
    Event *next_in_bucket;
    Event *follower; // last time, which saves most searches
    Key key;
    uint32_t number;
    InstrumentFrame *frame; // if it is in the call tree
    EventRecord *record;    // from the end of its first run
};

// One method of one program, however often it is loaded, and by whichever threads.
struct Model {
    Model *next;
    uint64_t id;
    uint32_t generation;
    char *names;
    size_t names_size;
    ModelRecord *record;
    uint32_t event_count;
    Event *buckets[EVENT_BUCKETS];

    uint32_t blocks_wanted;
    uint32_t blocks_begun;
    uint32_t blocks_written;
    uint32_t dump_size;
};

// For whatever happens once. Running a method takes no lock.
class Locked {
  public:
    Locked() {
        pthread_mutex_lock(&mutex);
    }
    ~Locked() {
        pthread_mutex_unlock(&mutex);
    }
    static void release_after_fork() {
        mutex = PTHREAD_MUTEX_INITIALIZER;
    }

  private:
    static inline pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
};

template <typename T>
T observe(T &place) {
    return __atomic_load_n(&place, __ATOMIC_ACQUIRE);
}

template <typename T>
void publish(T &place, T value) {
    __atomic_store_n(&place, value, __ATOMIC_RELEASE);
}

} // namespace
