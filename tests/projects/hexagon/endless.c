/* Runs a small blur so many times, and is then killed: no destructor runs. */
#include "blur.h"
#include "dsp/image.h"
#include "dsp/system.h"

static uint16_t input[34][256] ALIGNED, output[32][128] ALIGNED;

int main(int argc, char **argv) {
    for (int runs = number(argv[1]); runs > 0; runs--) {
        blur(IMAGE(input), IMAGE(output));
    }
    return system_call(EXIT_GROUP, 0, 0, 0, 0, 0);
}
