#include <Halide.h>

using namespace Halide;

// An unsharp mask. Its strips are too thin, which the report shows as recompute.
class Sharpen : public Generator<Sharpen> {
  public:
    Input<Buffer<uint8_t, 2>> photo{"photo"};
    Input<float> strength{"strength"};
    Output<Buffer<uint8_t, 2>> sharp{"sharp"};

    void generate() {
        Var x("x"), y("y"), strip("strip");
        Func edges = BoundaryConditions::repeat_edge(photo);
        Func light("light"), across("across"), blurred("blurred");
        light(x, y) = fast_pow(edges(x, y) / 255.0f, 2.2f);
        Expr row = 0.0f, column = 0.0f;
        for (int step = -3; step <= 3; step++) {
            row += light(x + step, y) / 7;
        }
        across(x, y) = row;
        for (int step = -3; step <= 3; step++) {
            column += across(x, y + step) / 7;
        }
        blurred(x, y) = column;
        Expr boosted = light(x, y) + strength * (light(x, y) - blurred(x, y));
        sharp(x, y) = cast<uint8_t>(255 * fast_pow(clamp(boosted, 0, 1), 1 / 2.2f));

        int lanes = natural_vector_size<float>();
        sharp.split(y, strip, y, 4).parallel(strip).vectorize(x, lanes);
        light.compute_at(sharp, strip).vectorize(x, lanes);
        across.compute_at(sharp, strip).vectorize(x, lanes);
    }
};

HALIDE_REGISTER_GENERATOR(Sharpen, sharpen)
