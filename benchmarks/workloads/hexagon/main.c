/* workload blur|camera_pipe RUNS: prints a checksum, and on the DSP the packets of all calls. */
#include "dsp/image.h"

typedef halide_buffer_t *Buffer;
int halide_blur(Buffer input, Buffer output);
int camera_pipe(Buffer input, Buffer matrix_3200, Buffer matrix_7000, float temperature,
                float gamma, float contrast, float sharpen, int black, int white, Buffer output);

enum { WIDTH = 1024, HEIGHT = 768 };

static uint16_t input[HEIGHT + 64][WIDTH + 128] ALIGNED, blurred[HEIGHT][WIDTH] ALIGNED;
static uint8_t picture[3 * HEIGHT][WIDTH] ALIGNED;
static float matrix[3][4] ALIGNED = {
    {1.7, -0.3, -0.4, -42}, {-0.4, 1.1, 1.6, -37}, {-0.2, -1.9, 7, -27}};

static void print_number(const char *name, uint32_t value) {
    char text[] = " 0x00000000\n";
    for (int digit = 0; digit < 8; digit++) {
        text[10 - digit] = "0123456789abcdef"[value >> 4 * digit & 15];
    }
    halide_print(0, name);
    halide_print(0, text);
}

__attribute__((noinline)) static uint32_t packets(void) {
#ifdef __hexagon__
    register uint32_t count __asm__("r0");
    __asm__ volatile(".word 0x6a14c000" : "=r"(count));
    return count;
#else
    return 0;
#endif
}

int main(int argc, char **argv) {
    for (uint32_t i = 0; i < sizeof(input) / sizeof(uint16_t); i++) {
        ((uint16_t *)input)[i] = (i * 13 + (i >> 5) * 101) & 0x3ff;
    }
    Buffer raw = IMAGE(input), soft = IMAGE(blurred), colours = IMAGE(picture), mix = IMAGE(matrix);
    mix->type.code = halide_type_float;
    colours->dimensions = 3;
    colours->dim =
        (halide_dimension_t[]){{0, WIDTH, 1}, {0, HEIGHT, WIDTH}, {0, 3, WIDTH * HEIGHT}};
    int is_blur = argv[1][0] == 'b';
    uint32_t before = packets();
    for (int runs = number(argv[2]); runs > 0; runs--) {
        if (is_blur ? halide_blur(raw, soft)
                    : camera_pipe(raw, mix, mix, 3700, 2, 50, 1, 25, 1023, colours)) {
            return 1;
        }
    }
    uint32_t spent = packets() - before, sum = 0;
    finish(is_blur ? soft : colours);
    for (uint32_t i = 0; i < (is_blur ? sizeof(blurred) : sizeof(picture)); i++) {
        sum = sum * 31 + (is_blur ? (uint8_t *)blurred : picture[0])[i];
    }
    print_number("checksum", sum);
    if (spent) {
        print_number("packets", spent);
    }
    return 0;
}
