#include <executorch/runtime/executor/program.h>

#include "../board.h"

using namespace executorch::runtime;

extern "C" void abort() {
    for (power_off(3);;) {
    }
}

int main() {
    alignas(Program) static char program[sizeof(Program)]; // the stand-in never looks inside
    print("loading\n");
    auto method = reinterpret_cast<Program *>(program)->load_method("forward", nullptr);
    for (int run = 0; run < 7; run++) {
        if (method->execute() != Error::Ok) {
            return 1;
        }
    }
    return method->get_event_tracer() != nullptr;
}
