/* camera [RUNS]: runs both pipelines on the DSP or beside it, and checks them against plain C. */
#include "blur.h"
#include "develop.h"
#include "dsp/image.h"

enum { WIDTH = 512, HEIGHT = 128, BLACK = 8 };

static uint16_t raw[2 * HEIGHT + 4][2 * WIDTH + 128] ALIGNED;
static uint16_t soft[HEIGHT][WIDTH] ALIGNED;
static uint8_t picture[HEIGHT][WIDTH] ALIGNED;

static int lesser(int a, int b) {
    return a < b ? a : b;
}

static int greater(int a, int b) {
    return a > b ? a : b;
}

static int blurred(int x, int y) {
    int sum = 0;
    for (int row = y; row < y + 3; row++) {
        sum += (raw[row][x] + raw[row][x + 1] + raw[row][x + 2]) / 3;
    }
    return sum / 3;
}

static int developed(int column, int row) {
    int sum = 0;
    for (int y = 2 * row; y < 2 * row + 2; y++) {
        for (int x = 2 * column; x < 2 * column + 2; x++) {
            int around = greater(greater(raw[y + 2][x], raw[y + 2][x + 4]),
                                 greater(raw[y][x + 2], raw[y + 4][x + 2]));
            sum += lesser(raw[y + 2][x + 2], around);
        }
    }
    int level = greater(sum / 16 - BLACK, 0);
    return lesser(level * (512 - level) / 256, 255);
}

int main(int argc, char **argv) {
    uint32_t random = 1;
    for (uint16_t *pixel = raw[0]; pixel < raw[0] + sizeof(raw) / sizeof(*pixel); pixel++) {
        random = random * 1664525 + 1013904223;
        *pixel = random >> 22;
    }
    halide_buffer_t *input = IMAGE(raw), *softened = IMAGE(soft), *output = IMAGE(picture);
    for (int runs = argc > 1 ? number(argv[1]) : 3; runs > 0; runs--) {
        if (blur(input, softened) || develop(input, BLACK, output)) {
            return 1;
        }
    }
    finish(softened);
    finish(output);
    for (int y = 0; y < HEIGHT; y++) {
        for (int x = 0; x < WIDTH; x++) {
            if (soft[y][x] != blurred(x, y) || picture[y][x] != developed(x, y)) {
                return 2;
            }
        }
    }
    return 0;
}
