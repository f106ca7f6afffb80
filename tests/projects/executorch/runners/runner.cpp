// runner HOW MODEL RUNS [DUMP]: runs a model in one of the ways that runners do, and prints a
// checksum. With DUMP, it passes a tracer of its own, and saves what that recorded.
#include <executorch/devtools/etdump/etdump_flatcc.h>
#include <executorch/extension/data_loader/file_data_loader.h>
#include <executorch/extension/memory_allocator/malloc_memory_allocator.h>
#include <executorch/extension/module/module.h>
#include <executorch/extension/tensor/tensor.h>
#include <executorch/runtime/platform/runtime.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <fstream>
#include <numeric>
#include <string>
#include <thread>
#include <vector>

using namespace executorch::extension;
using namespace executorch::runtime;
using executorch::etdump::ETDumpGen;

#define KEPT extern "C" __attribute__((noinline))

static void require(bool holds) {
    if (!holds) {
        exit(1);
    }
}

static TensorPtr input_for(const MethodMeta &meta) {
    auto sizes = meta.input_tensor_meta(0)->sizes();
    return full({sizes.begin(), sizes.end()}, 0.5f);
}

static double checksum(const EValue &output) {
    const float *values = output.toTensor().const_data_ptr<float>();
    return std::accumulate(values, values + output.toTensor().numel(), 0.0);
}

static void save(ETDumpGen &tracer, const char *path) {
    auto dump = tracer.get_etdump_data();
    std::ofstream(path).write((const char *)dump.buf, (std::streamsize)dump.size);
}

KEPT double infer(Module &module, int runs) {
    TensorPtr input = input_for(module.method_meta("forward").get());
    double sum = 0;
    while (runs--) {
        sum += checksum(module.forward(input)->at(0));
    }
    return sum;
}

KEPT double by_program(const char *model, int runs, const char *dump, bool in_steps) {
    runtime_init();
    auto loader = FileDataLoader::from(model);
    auto program = Program::load(&loader.get());
    MethodMeta meta = program->method_meta("forward").get();
    std::vector<uint8_t> planned(meta.memory_planned_buffer_size(0).get());
    Span<uint8_t> span(planned.data(), planned.size());
    HierarchicalAllocator hierarchy({&span, 1});
    MallocMemoryAllocator allocator;
    MemoryManager memory(&allocator, &hierarchy);
    ETDumpGen tracer;
    EventTracer *passed = dump ? &tracer : nullptr;
    auto method = program->load_method("forward", &memory, passed);
    require(method->get_event_tracer() == passed);
    TensorPtr input = input_for(meta);
    double sum = 0;
    while (runs--) {
        require(method->set_input(*input, 0) == Error::Ok);
        if (in_steps) {
            while (method->step() == Error::Ok) {
            }
            require(method->reset_execution() == Error::Ok);
        } else {
            require(method->execute() == Error::Ok);
        }
        sum += checksum(method->get_output(0));
    }
    if (dump) {
        save(tracer, dump);
    }
    return sum;
}

KEPT double by_module(const char *model, int runs, const char *dump) {
    Module module(model, Module::LoadMode::File, dump ? std::make_unique<ETDumpGen>() : nullptr);
    double sum = infer(module, runs);
    if (dump) {
        save(*static_cast<ETDumpGen *>(module.event_tracer()), dump);
    }
    return sum;
}

int main(int argc, char **argv) {
    std::string how = argv[1];
    const char *model = argv[2], *dump = argc > 4 ? argv[4] : nullptr;
    int runs = atoi(argv[3]);
    double sum = 0;
    if (how == "program" || how == "steps") {
        sum = by_program(model, runs, dump, how == "steps");
    } else if (how == "threads") {
        std::vector<std::thread> threads;
        for (int i = 0; i < 8; i++) {
            threads.emplace_back(by_module, model, runs, nullptr);
        }
        for (std::thread &thread : threads) {
            thread.join();
        }
    } else if (how == "reload") {
        while (runs--) {
            sum += by_module(model, 1, nullptr);
        }
    } else if (how == "fork") {
        Module module(model);
        infer(module, runs);
        bool is_child = fork() == 0;
        sum = infer(module, runs);
        if (is_child) {
            return 0;
        }
        wait(nullptr);
    } else {
        sum = by_module(model, runs, dump);
    }
    if (how == "abort") {
        abort();
    }
    rusage usage = {};
    getrusage(RUSAGE_SELF, &usage);
    printf("%.17g\n", how == "memory" ? 1024.0 * (double)usage.ru_maxrss : sum);
}
