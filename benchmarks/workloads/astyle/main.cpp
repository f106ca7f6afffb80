// Formats the largest of Artistic Style's own source files, in two styles.
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <sstream>

// astyle_main.h declares this too, but needs the library's private definitions.
extern "C" char *AStyleMain(const char *source, const char *options,
                            void (*on_error)(int, const char *), char *(*allocate)(unsigned long));

static void fail(int, const char *message) {
    std::fprintf(stderr, "%s\n", message);
    std::exit(1);
}

static char *allocate(unsigned long size) {
    return new char[size];
}

int main(int argc, char **argv) {
    int scale = argc > 1 ? std::atoi(argv[1]) : 10;
    std::stringstream source;
    source << std::ifstream(INPUT).rdbuf();
    size_t bytes = 0;
    for (int round = 0; round < scale; round++) {
        for (const char *options :
             {"style=kr pad-oper add-braces", "style=gnu max-code-length=80"}) {
            char *formatted = AStyleMain(source.str().c_str(), options, fail, allocate);
            bytes += std::strlen(formatted);
            delete[] formatted;
        }
    }
    std::printf("%zu\n", bytes);
    return bytes == 0;
}
