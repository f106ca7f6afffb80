#pragma once

#include <stdint.h>

extern volatile uint32_t milliseconds;

void board_start(void);
void board_print(const char *text);
