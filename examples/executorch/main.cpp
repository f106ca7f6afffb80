// classify MODEL [RUNS]: a runner with no tracer.
#include <executorch/extension/module/module.h>
#include <executorch/extension/tensor/tensor.h>

#include <cstdio>
#include <vector>

using namespace executorch::extension;

int main(int argc, char **argv) {
    if (argc < 2) {
        std::fprintf(stderr, "usage: classify MODEL [RUNS]\n");
        return 2;
    }
    Module module(argv[1]);
    auto meta = module.method_meta("forward");
    if (!meta.ok()) {
        return 1;
    }
    auto sizes = meta->input_tensor_meta(0)->sizes();
    auto picture = full({sizes.begin(), sizes.end()}, 1.0f);
    float first_score = 0;
    for (int runs = argc > 2 ? std::atoi(argv[2]) : 200; runs > 0; runs--) {
        auto outputs = module.forward(picture);
        if (!outputs.ok()) {
            return 1;
        }
        first_score = outputs->at(0).toTensor().const_data_ptr<float>()[0];
    }
    std::printf("%.9g\n", first_score);
}
