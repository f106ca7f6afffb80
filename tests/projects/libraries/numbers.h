#pragma once
#define KEEP __attribute__((noinline))

#ifdef __cplusplus
extern "C" {
#endif
void two(void);
void three(void);
void four(void);
void five(void);
#ifdef __cplusplus
}
#endif
