/* What a program needs to run under qemu-hexagon, with neither a libc nor the Hexagon SDK. */
#include "system.h"

#include <stddef.h>
#include <stdint.h>

#define REPLACEABLE __attribute__((weak))

int main(int argc, char **argv);
extern void (*__fini_array_start[])(void), (*__fini_array_end[])(void);

__asm__(".globl _start\n_start: r0 = r29\n call start_program");

void start_program(long *stack) {
    int status = main((int)stack[0], (char **)(stack + 1));
    for (void (**destructor)(void) = __fini_array_end; destructor > __fini_array_start;) {
        (*--destructor)();
    }
    system_call(EXIT_GROUP, status, 0, 0, 0, 0);
}

void abort(void) {
    system_call(EXIT_GROUP, 134, 0, 0, 0, 0);
}

/* Blocks come in powers of two, and freed ones are used again. */
typedef struct Block {
    _Alignas(128) struct Block *next;
    int size_log2;
} Block;

static Block *spare[32];
static char is_locked;

static void lock(void) {
    while (__atomic_test_and_set(&is_locked, __ATOMIC_ACQUIRE)) {
    }
}

void *malloc(size_t size) {
    const int everything = 7, private_memory = 0x22;
    int size_log2 = 32 - __builtin_clz(size + sizeof(Block));
    lock();
    Block *block = spare[size_log2];
    spare[size_log2] = block ? block->next : NULL;
    __atomic_clear(&is_locked, __ATOMIC_RELEASE);
    if (!block) {
        block = (Block *)system_call(MMAP, 0, 1 << size_log2, everything, private_memory, -1);
    }
    block->size_log2 = size_log2;
    return block + 1;
}

void free(void *memory) {
    if (memory) {
        Block *block = (Block *)memory - 1;
        lock();
        block->next = spare[block->size_log2];
        spare[block->size_log2] = block;
        __atomic_clear(&is_locked, __ATOMIC_RELEASE);
    }
}

void *memcpy(void *to, const void *from, size_t size) {
    for (size_t i = 0; i < size; i++) {
        ((char *)to)[i] = ((const char *)from)[i];
    }
    return to;
}

void *memset(void *to, int byte, size_t size) {
    for (size_t i = 0; i < size; i++) {
        ((char *)to)[i] = (char)byte;
    }
    return to;
}

size_t strlen(const char *text) {
    size_t length = 0;
    while (text[length]) {
        length++;
    }
    return length;
}

int strcmp(const char *left, const char *right) {
    for (; *left && *left == *right; left++, right++) {
    }
    return *left - *right;
}

REPLACEABLE void halide_print(void *user_context, const char *text) {
    system_call(WRITE, 1, (long)text, strlen(text), 0, 0);
}

void halide_error(void *user_context, const char *text) {
    system_call(WRITE, 2, (long)text, strlen(text), 0, 0);
}

void *halide_malloc(void *user_context, size_t size) {
    return malloc(size);
}

void halide_free(void *user_context, void *memory) {
    free(memory);
}

/* Halide's own destructor for its allocator frees a null pointer's header, and so would crash. */
void allocator_cleanup(void) __asm__("_ZN6Halide7Runtime8Internal24halide_allocator_cleanupEv");
void allocator_cleanup(void) {
}

typedef int Task(void *user_context, int index, uint8_t *closure);

REPLACEABLE int halide_do_par_for(void *user_context, Task *task, int min, int size,
                                  uint8_t *closure) {
    int status = 0;
    for (int index = min; index < min + size && !status; index++) {
        status = task(user_context, index, closure);
    }
    return status;
}

/* QEMU's vector unit is always there. */
int qurt_hvx_lock(int mode) {
    return 0;
}

int qurt_hvx_unlock(void) {
    return 0;
}
