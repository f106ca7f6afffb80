/* Halide's runtime loads this as libhalide_hexagon_host.so. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "protocol.h"

typedef struct {
    unsigned char *data;
    int size;
} Buffer;

static FILE *requests, *answers;
static char printed[1 << 20], *unread = printed;

static void put(int word) {
    fwrite(&word, sizeof(word), 1, requests);
}

static void put_blob(const void *data, int size) {
    put(size);
    fwrite(data, 1, size, requests);
}

static void get_bytes(void *data, size_t size) {
    fflush(requests);
    if (fread(data, 1, size, answers) != size) {
        fputs("the DSP is gone\n", stderr);
        _exit(1);
    }
}

static int get(void) {
    int word;
    get_bytes(&word, sizeof(word));
    return word;
}

static int result(void) {
    int value = get(), size = get();
    get_bytes(unread = printed, size);
    printed[size] = 0;
    return value;
}

void halide_hexagon_host_malloc_init(void) {
    int down[2], up[2];
    if (pipe(down) || pipe(up)) {
        abort();
    }
    if (vfork() == 0) {
        dup2(down[0], 0);
        dup2(up[1], 1);
        close(down[1]);
        execlp("qemu-hexagon", "qemu-hexagon", LOADER, NULL);
        _exit(1);
    }
    close(up[1]);
    requests = fdopen(down[1], "w");
    answers = fdopen(up[0], "r");
}

void halide_hexagon_host_malloc_deinit(void) {
}

void *halide_hexagon_host_malloc(size_t size) {
    return aligned_alloc(128, (size + 127) / 128 * 128);
}

void halide_hexagon_host_free(void *memory) {
    free(memory);
}

int halide_hexagon_remote_load_library(const char *name, int name_size, const unsigned char *code,
                                       int size, int *library) {
    put(LOAD);
    put_blob(code, size);
    return !(*library = result());
}

int halide_hexagon_remote_get_symbol_v4(int library, const char *name, int size, int *symbol) {
    put(FIND);
    put(library);
    put_blob(name, size);
    return !(*symbol = result());
}

int halide_hexagon_remote_run(int library, int function, const Buffer *inputs, int input_count,
                              Buffer *outputs, int output_count, const Buffer *scalars,
                              int scalar_count) {
    const Buffer *groups[] = {inputs, outputs, scalars};
    const int counts[] = {input_count, output_count, scalar_count};
    put(RUN);
    put(function);
    for (int group = 0; group < 3; group++) {
        put(counts[group]);
        for (int i = 0; i < counts[group]; i++) {
            put_blob(groups[group][i].data, groups[group][i].size);
        }
    }
    for (int i = 0; i < output_count; i++) {
        get_bytes(outputs[i].data, outputs[i].size);
    }
    return result();
}

int halide_hexagon_remote_release_library(int library) {
    put(RELEASE);
    put(library);
    return result();
}

/* A line at a time, as on a device. */
int halide_hexagon_remote_poll_log(char *line, int capacity, int *size) {
    *size = *unread ? (int)strcspn(unread, "\n") + 1 : 0;
    snprintf(line, capacity, "%.*s", *size, unread);
    unread += strlen(line);
    return 0;
}
