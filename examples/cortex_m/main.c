/* Filters twenty blocks of a made-up sensor's readings, and says whether it was shaken. */
#include "board/board.h"
#include "filters.h"

enum { BLOCKS = 20, LOUD = 20000 };

void read_sensor(int16_t *block) {
    static uint32_t noise = 1;
    for (int i = 0; i < BLOCK; i++) {
        noise = noise * 1664525 + 1013904223;
        block[i] = (int16_t)(noise >> 20) - 2048;
    }
}

int main(void) {
    static int16_t block[BLOCK];
    int loud = 0;
    board_start();
    for (int i = 0; i < BLOCKS; i++) {
        read_sensor(block);
        remove_spikes(block);
        smooth(block);
        loud += energy(block) > LOUD;
    }
    board_print(loud > BLOCKS / 2 ? "shaken\n" : "still\n");
    return 0;
}
