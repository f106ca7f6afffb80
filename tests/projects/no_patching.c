/* Runs a command under a seccomp filter that keeps it from changing its code. */
#include "programs/filters.h"

int main(int argc, char **argv) {
    REQUIRE(argc > 1);
    refuse_executable_memory();
    execv(argv[1], argv + 1);
    return 127;
}
