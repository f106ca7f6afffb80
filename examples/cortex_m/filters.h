#pragma once

#include <stdint.h>

enum { BLOCK = 256 };

void smooth(int16_t *block);
void remove_spikes(int16_t *block);
uint32_t energy(const int16_t *block);
