/* Forks as many children as the argument says, one at a time. Each makes four calls. */
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum { STEPS = 3 };

static volatile int served;

__attribute__((noinline)) void step(void) {
    __asm__ volatile("");
}

__attribute__((noinline)) void serve(void) {
    for (int index = 0; index < STEPS; index++) {
        step();
    }
    served++;
}

int main(int argc, char **argv) {
    int count = argc == 2 ? atoi(argv[1]) : 50000;
    for (int index = 0; index < count; index++) {
        pid_t child = fork();
        if (child == 0) {
            serve();
            _exit(0);
        }
        int status;
        if (child < 0 || waitpid(child, &status, 0) != child || status != 0) {
            return 1;
        }
    }
    return 0;
}
