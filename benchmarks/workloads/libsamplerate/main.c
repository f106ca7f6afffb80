/* Converts stereo sound from 44.1 kHz to 48 kHz, block by block, as a player does. */
#include <math.h>
#include <samplerate.h>
#include <stdio.h>
#include <stdlib.h>

enum { CHANNELS = 2, RATE = 44100, NEW_RATE = 48000, BLOCK = 441 };

static short sound[RATE * CHANNELS];

/* Converts the second of sound, and returns the sum of the new samples' sizes. */
static long convert(SRC_STATE *converter) {
    float input[BLOCK * CHANNELS], output[2 * BLOCK * CHANNELS];
    short converted[2 * BLOCK * CHANNELS];
    long sum = 0;
    for (int start = 0; start < RATE; start += BLOCK) {
        src_short_to_float_array(sound + start * CHANNELS, input, BLOCK * CHANNELS);
        SRC_DATA data = {.data_in = input,
                         .data_out = output,
                         .input_frames = BLOCK,
                         .output_frames = 2 * BLOCK,
                         .src_ratio = (double)NEW_RATE / RATE};
        if (src_process(converter, &data)) {
            exit(1);
        }
        int count = (int)data.output_frames_gen * CHANNELS;
        src_float_to_short_array(output, converted, count);
        for (int i = 0; i < count; i++) {
            sum += abs(converted[i]);
        }
    }
    return sum;
}

int main(int argc, char **argv) {
    int scale = argc > 1 ? atoi(argv[1]) : 10;
    for (int i = 0; i < RATE * CHANNELS; i++) {
        sound[i] = (short)(20000 * sin(i / CHANNELS * (i % CHANNELS ? 0.06 : 0.09)));
    }
    int error;
    SRC_STATE *converter = src_new(SRC_SINC_MEDIUM_QUALITY, CHANNELS, &error);
    long sum = 0;
    for (int second = 0; second < 6 * scale; second++) {
        sum += convert(converter);
    }
    src_delete(converter);
    printf("%ld\n", sum);
    return 0;
}
