#include "filters.h"

enum { TAPS = 8, WINDOW = 9 };

void smooth(int16_t *block) {
    static const int16_t weights[TAPS] = {3, 11, 21, 29, 29, 21, 11, 3};
    for (int i = BLOCK - 1; i >= TAPS; i--) {
        int32_t sum = 0;
        for (int tap = 0; tap < TAPS; tap++) {
            sum += weights[tap] * block[i - tap];
        }
        block[i] = (int16_t)(sum >> 7);
    }
}

int16_t median(const int16_t *window) {
    int16_t sorted[WINDOW];
    for (int i = 0; i < WINDOW; i++) {
        int at = i;
        for (; at > 0 && sorted[at - 1] > window[i]; at--) {
            sorted[at] = sorted[at - 1];
        }
        sorted[at] = window[i];
    }
    return sorted[WINDOW / 2];
}

void remove_spikes(int16_t *block) {
    for (int i = 0; i + WINDOW <= BLOCK; i++) {
        block[i] = median(block + i);
    }
}

uint32_t energy(const int16_t *block) {
    uint32_t sum = 0;
    for (int i = 0; i < BLOCK; i++) {
        sum += (uint32_t)(block[i] * block[i]) >> 8;
    }
    return sum;
}
