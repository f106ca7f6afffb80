#include <Halide.h>

using namespace Halide;

extern "C" __attribute__((noinline)) float run_just_in_time(Func &tall) {
    return Buffer<float>(tall.realize({20, 12}))(3, 3);
}

int main(int argc, char **argv) {
    Var x("x"), y("y");
    ImageParam input(Float(32), 2, "input");
    Param<float> gain("gain");
    Func wide("wide"), tall("tall");
    wide(x, y) = (input(x, y) + input(x + 1, y)) * gain;
    tall(x, y) = wide(x, y) + wide(x, y + 1) + wide(x, y + 2);
    wide.compute_root().parallel(y);
    if (argc > 1) {
        Target target = get_host_target().with_feature(Target::NoRuntime);
        tall.compile_to_object(std::string(argv[1]) + ".o", {input, gain}, argv[1], target);
        return 0;
    }
    input.set(Buffer<float>(21, 14).fill(1.0f));
    gain.set(0.5f);
    for (int run = 0; run < 3; run++) {
        printf("%g\n", run_just_in_time(tall));
    }
}
