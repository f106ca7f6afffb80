#include <HalideBuffer.h>

#include <cstdio>

#include "sharpen.h"

using Image = Halide::Runtime::Buffer<uint8_t>;

int sharpen_album(int width, int height, int photos) {
    Image photo(width, height), sharp(width, height);
    photo.for_each_element([&](int x, int y) { photo(x, y) = (x / 16 + y / 16) % 2 ? 200 : 60; });
    for (int i = 0; i < photos; i++) {
        if (sharpen(photo, 0.8f, sharp) != 0) {
            return 1;
        }
    }
    std::printf("%dx%d: an edge went from %d to %d\n", width, height, photo(16, 8), sharp(16, 8));
    return 0;
}

int main() {
    return sharpen_album(1920, 1080, 100) || sharpen_album(640, 480, 200);
}
