// Leaks nothing, but its operator delete is inlined, and its operator new has memory of its own.
#include <cstddef>

alignas(16) static char pool[1024];
static size_t used;
void *volatile spare;

__attribute__((noinline)) void *operator new(size_t size) {
    return pool + (used += (size / 16 + 1) * 16);
}

void operator delete(void *block) noexcept {
    spare = block;
}

int main() {
    operator delete(spare = operator new(10));
}
