// workload MODEL RUNS [DUMP]: with DUMP, an ETDumpGen is wired in as ExecuTorch's manual has it.
#include <executorch/devtools/etdump/etdump_flatcc.h>
#include <executorch/extension/module/module.h>
#include <executorch/extension/tensor/tensor.h>

#include <cstdio>
#include <fstream>

using executorch::etdump::ETDumpGen;
using namespace executorch::extension;

int main(int argc, char **argv) {
    bool is_wired = argc > 3;
    Module module(argv[1], Module::LoadMode::File,
                  is_wired ? std::make_unique<ETDumpGen>() : nullptr);
    auto sizes = module.method_meta("forward")->input_tensor_meta(0)->sizes();
    auto input = full({sizes.begin(), sizes.end()}, 0.5f);
    double sum = 0;
    for (int runs = std::atoi(argv[2]); runs > 0; runs--) {
        sum += module.forward(input)->at(0).toTensor().const_data_ptr<float>()[0];
    }
    if (is_wired) {
        auto dump = static_cast<ETDumpGen *>(module.event_tracer())->get_etdump_data();
        std::ofstream(argv[3]).write((const char *)dump.buf, (std::streamsize)dump.size);
    }
    std::printf("%.9g\n", sum);
}
