#include <stdlib.h>

void run_phase(const char *name, void (*body)(void));
void note_sent(size_t bytes);

static size_t message_size = 100;

static void body(void) {
    note_sent(message_size);
}

static void finish(void) {
    note_sent(3);
    note_sent(4);
}

int main(int argc, char **argv) {
    if (argc > 1) {
        message_size = (size_t)atoi(argv[1]);
    }
    run_phase("warm up", body);
    run_phase("warm up", body);
    body();
    finish();
    return 0;
}
