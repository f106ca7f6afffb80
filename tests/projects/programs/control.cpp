#include <execinfo.h>
#include <string>
#include <ucontext.h>

#include "cases.h"

static jmp_buf back;
static ucontext_t scheduler, fibres[2];

namespace flow {

KEEP void thrower(bool jumps) {
    if (jumps) {
        longjmp(back, 1);
    }
    try {
        throw 1;
    } catch (int) {
        throw;
    }
}

KEEP void middle(bool jumps) {
    thrower(jumps);
    BARRIER();
}

KEEP void later() {
    burn(0.05);
}

template <typename T>
KEEP size_t measure(const T &text) {
    BARRIER();
    return text.size();
}

KEEP void yield(int fibre) {
    swapcontext(&fibres[fibre], &scheduler);
    BARRIER();
}

KEEP void fibre_body(int fibre) {
    for (;;) {
        yield(fibre);
    }
}

KEEP void resume(int fibre) {
    swapcontext(&scheduler, &fibres[fibre]);
    BARRIER();
}

KEEP int stack_depth() {
    void *frames[64];
    int depth = backtrace(frames, 64);
    BARRIER();
    return depth;
}

} // namespace flow

int main(int argc, char **argv) {
    CASE("throw") {
        for (int i = 0; i < atoi(argv[2]); i++) {
            try {
                flow::middle(false);
            } catch (int) {
            }
        }
    }
    CASE("longjmp") {
        for (volatile int i = 0; i < atoi(argv[2]); i = i + 1) {
            if (!setjmp(back)) {
                flow::middle(true);
            }
        }
    }
    CASE("fibres") {
        static char low_stack[1 << 16];
        char high_stack[1 << 16];
        for (int i = 0; i < 2; i++) {
            getcontext(&fibres[i]);
            fibres[i].uc_stack = {i ? high_stack : low_stack, 0, 1 << 16};
            makecontext(&fibres[i], (void (*)())flow::fibre_body, 1, i);
        }
        for (int i = 0; i < atoi(argv[2]); i++) {
            flow::resume(i % 2);
        }
    }
    printf("%d %zu\n", flow::stack_depth(), flow::measure(std::string(argv[0], 1)));
    flow::later();
    return 0;
}
