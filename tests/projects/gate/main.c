#include <stdlib.h>
#include <string.h>

static volatile int sink;

#ifdef OUT_OF_LINE
__attribute__((noinline))
#endif
static void scale(int value) {
    sink = sink * 3 + value;
}

__attribute__((noinline)) static void step(int value) {
    scale(value);
    sink ^= value;
}

__attribute__((noinline, unused)) static void audit(void) {
    sink++;
}

int main(int argc, char **argv) {
    for (int i = atoi(argv[1]); i > 0; i--) {
        step(i);
#ifdef ADDED_CALL
        audit();
#endif
    }
    return argc > 2 && (argc != 4 || *argv[2] || strcmp(argv[3], "a;b"));
}
