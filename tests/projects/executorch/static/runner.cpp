#include <executorch/runtime/executor/program.h>

using namespace executorch::runtime;

int main() {
    alignas(Program) static char program[sizeof(Program)]; // the stand-in never looks inside
    auto method = reinterpret_cast<Program *>(program)->load_method("forward", nullptr);
    for (int run = 0; run < 7; run++) {
        if (method->execute() != Error::Ok) {
            return 1;
        }
    }
    return method->get_event_tracer() != nullptr;
}
