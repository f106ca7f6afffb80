/* As much of the standard header as Halide's runtime needs. system.c has the functions. */
#pragma once

#include <stddef.h>

void *memcpy(void *to, const void *from, size_t size);
void *memset(void *to, int byte, size_t size);
size_t strlen(const char *text);
int strcmp(const char *left, const char *right);
