/* Prints what comes through calls in each calling convention that this compiler has.
 *
 * The caller has more live values than there are registers. So every register that a convention
 * passes, or promises to keep, holds something that reaches the output. */
#include "work.h"

typedef unsigned long Word;

#define EACH_VALUE(X) TIMES_10(X, a) TIMES_5(X, b)
#define DECLARE(name)                                                                              \
    Word name = seed++;                                                                            \
    double name##_real = seed;
#define STIR(name)                                                                                 \
    name = name * 3 + sink;                                                                        \
    name##_real = name##_real * 0.5 + (unsigned char)name;
#define FOLD(name)                                                                                 \
    whole = whole * 31 + name;                                                                     \
    real += name##_real;
#define PARAMETER(name) , Word name
#define ARGUMENT(name) , name
#define ABSORB(name) sink = sink * 7 + name;

static volatile Word sink;

/* Defines one function that takes many arguments, one that takes none, and a caller of both. */
#define DEFINE_CONVENTION(name, ...)                                                               \
    __attribute__((__VA_ARGS__)) KEEP void name##_takes(Word first EACH_VALUE(PARAMETER)) {        \
        ABSORB(first) EACH_VALUE(ABSORB)                                                           \
    }                                                                                              \
    __attribute__((__VA_ARGS__)) KEEP void name##_keeps(void) {                                    \
        sink++;                                                                                    \
    }                                                                                              \
    KEEP void name##_check(Word seed) {                                                            \
        Word whole = 0;                                                                            \
        double real = 0;                                                                           \
        sink = 0;                                                                                  \
        EACH_VALUE(DECLARE)                                                                        \
        for (int i = 0; i < HOT; i++) {                                                            \
            name##_keeps();                                                                        \
            EACH_VALUE(STIR)                                                                       \
        }                                                                                          \
        for (int i = 0; i < HOT; i++) {                                                            \
            name##_takes(i EACH_VALUE(ARGUMENT));                                                  \
            EACH_VALUE(STIR)                                                                       \
        }                                                                                          \
        EACH_VALUE(FOLD)                                                                           \
        printf(#name " %lx %a\n", whole, real);                                                    \
    }

#ifdef __clang__
DEFINE_CONVENTION(none, preserve_none)
DEFINE_CONVENTION(most, preserve_most)
DEFINE_CONVENTION(all, preserve_all)
#else
DEFINE_CONVENTION(saving, no_caller_saved_registers, target("general-regs-only"))
#endif
DEFINE_CONVENTION(windows, ms_abi)

int main(int argc, char **argv) {
#ifdef __clang__
    none_check(argc);
    most_check(argc);
    all_check(argc);
#else
    saving_check(argc);
#endif
    windows_check(argc);
    return 0;
}
