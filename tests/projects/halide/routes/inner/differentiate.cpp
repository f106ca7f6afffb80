#include <HalideBuffer.h>

#include "gradient.h"

int main() {
    using Image = Halide::Runtime::Buffer<float>;
    Image input(257, 258), loss(256, 256), by_input(257, 258);
    input.fill(1.0f);
    loss.fill(1.0f);
    return gradient(input, 0.5f, loss, by_input) || by_input(9, 9) != 3.0f;
}
