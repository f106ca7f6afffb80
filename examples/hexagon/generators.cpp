#include <Halide.h>

using namespace Halide;
using namespace Halide::ConciseCasts;

static const int VECTOR_BYTES = 128;

// On a DSP the whole pipeline runs there. On a host with the hvx feature, its output is offloaded.
static void place(Func output, const Target &target) {
    if (target.arch != Target::Hexagon && target.has_feature(Target::HVX)) {
        output.hexagon();
    }
}

class Blur : public Generator<Blur> {
  public:
    Input<Buffer<uint16_t, 2>> input{"input"};
    Output<Buffer<uint16_t, 2>> blur_y{"blur_y"};

    void generate() {
        Var x("x"), y("y"), strip("strip");
        Func blur_x("blur_x");
        blur_x(x, y) = (input(x, y) + input(x + 1, y) + input(x + 2, y)) / 3;
        blur_y(x, y) = (blur_x(x, y) + blur_x(x, y + 1) + blur_x(x, y + 2)) / 3;

        place(blur_y, get_target());
        blur_y.split(y, strip, y, 32).parallel(strip).vectorize(x, VECTOR_BYTES);
        blur_x.store_at(blur_y, strip).compute_at(blur_y, y).vectorize(x, VECTOR_BYTES);
    }
};

// From a sensor's mosaic to grey: takes out hot pixels, mixes each square of four, applies a curve.
class Develop : public Generator<Develop> {
  public:
    Input<Buffer<uint16_t, 2>> raw{"raw"};
    Input<int32_t> black{"black"};
    Output<Buffer<uint8_t, 2>> picture{"picture"};

    void generate() {
        Var x("x"), y("y"), strip("strip");
        Func denoised("denoised"), mixed("mixed"), curve("curve");
        Expr around = max(raw(x, y + 2), raw(x + 4, y + 2), raw(x + 2, y), raw(x + 2, y + 4));
        denoised(x, y) = min(raw(x + 2, y + 2), around);
        mixed(x, y) = (denoised(2 * x, 2 * y) + denoised(2 * x + 1, 2 * y) +
                       denoised(2 * x, 2 * y + 1) + denoised(2 * x + 1, 2 * y + 1));
        Expr level = max(x - black, 0);
        curve(x) = u8_sat(level * (512 - level) / 256);
        picture(x, y) = curve(u8_sat(mixed(x, y) / 16));

        place(picture, get_target());
        curve.compute_root();
        picture.split(y, strip, y, 16).parallel(strip).vectorize(x, VECTOR_BYTES);
        denoised.compute_at(picture, strip).vectorize(x, VECTOR_BYTES);
        mixed.compute_at(picture, strip).vectorize(x, VECTOR_BYTES);
    }
};

HALIDE_REGISTER_GENERATOR(Blur, blur)
HALIDE_REGISTER_GENERATOR(Develop, develop)
