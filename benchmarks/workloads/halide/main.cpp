// workload APP SCALE: prints a checksum. The sizes are those of the apps' own tests.
#include <HalideBuffer.h>

#include <cstdio>
#include <functional>
#include <string>

#include "camera_pipe.h"
#include "halide_blur.h"
#include "local_laplacian.h"

using Halide::Runtime::Buffer;

template <typename T>
static void repeat(int runs, Buffer<T> &output, const std::function<int()> &pipeline) {
    for (int run = 0; run < runs; run++) {
        if (pipeline()) {
            exit(1);
        }
    }
    uint64_t sum = 0;
    for (size_t i = 0; i < output.number_of_elements(); i += 7) {
        sum = sum * 31 + output.data()[i];
    }
    printf("%llu\n", (unsigned long long)sum);
}

static Buffer<uint16_t> image(const std::vector<int> &sizes, int mask) {
    Buffer<uint16_t> result(sizes);
    for (size_t i = 0; i < result.number_of_elements(); i++) {
        result.data()[i] = (i * 13 + (i >> 5) * 101) & mask;
    }
    return result;
}

int main(int, char **argv) {
    // Halide's profiler reports as the program ends.
    halide_set_custom_print([](void *, const char *text) {
        static FILE *report = fopen("report", "w");
        fputs(text, report);
        fflush(report);
    });
    std::string app = argv[1];
    int scale = atoi(argv[2]);
    if (app == "blur") {
        Buffer<uint16_t> input = image({2568, 1922}, 0xfff), output(2560, 1920);
        repeat(300 * scale, output, [&] { return halide_blur(input, output); });
    } else if (app == "camera_pipe") {
        Buffer<uint16_t> input = image({2592, 1968}, 0x3ff);
        Buffer<uint8_t> output(2560, 1920, 3);
        Buffer<float> matrix(4, 3);
        matrix.for_each_element([&](int x, int y) { matrix(x, y) = x == y ? 1.7f : -0.3f; });
        repeat(30 * scale, output, [&] {
            return camera_pipe(input, matrix, matrix, 3700, 2, 50, 1, 25, 1023, output);
        });
    } else {
        Buffer<uint16_t> input = image({1536, 2560, 3}, 0xffff), output(1536, 2560, 3);
        repeat(4 * scale, output, [&] { return local_laplacian(input, 8, 1.f / 7, 1, output); });
    }
}
