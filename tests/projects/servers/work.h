/* The work that these programs do. tests/server_tools.py repeats the counts. */
#pragma once
#include <pthread.h>
#include <signal.h>
#include <sys/wait.h>

#include "cases.h"

/* Inside this loop, CASE looks at one argument after another. */
#define EACH_STEP for (; argc > 1; argc--, argv++)

/* Takes the argument that follows the current step. */
#define STEP_VALUE() (argc--, argv++, argv[1])

/* Apply a macro to names that end in one, two or three digits. */
#define TIMES_5(X, name) X(name##0) X(name##1) X(name##2) X(name##3) X(name##4)
#define TIMES_10(X, name) TIMES_5(X, name) X(name##5) X(name##6) X(name##7) X(name##8) X(name##9)
/* clang-format off */
#define TIMES_100(X, name)                                                                         \
    TIMES_10(X, name##0) TIMES_10(X, name##1) TIMES_10(X, name##2) TIMES_10(X, name##3)            \
    TIMES_10(X, name##4) TIMES_10(X, name##5) TIMES_10(X, name##6) TIMES_10(X, name##7)            \
    TIMES_10(X, name##8) TIMES_10(X, name##9)
/* clang-format on */
#define LISTED(name) name,
#define COUNT_OF(array) (sizeof(array) / sizeof(*(array)))

/* Enough turns of spin() to last for several of the kernel's ticks. */
enum { LONG_SPIN = 80 * 1000 * 1000 };

void tiny(void);

/* Calls tiny() this many times. */
void work(long times);

/* Calls work(1) until both it and tiny() are demoted: HOT calls of each. */
void heat(void);

/* Uses processor time without calling anything or reading a clock. */
void spin(long turns);

/* Calls each of 400 functions, named fresh_*, once. */
void call_fresh_functions(void);

/* Calls the fresh functions along 20,000 different paths, for which a profile has to grow. */
void call_along_many_paths(void);

/* Starts 1,000 threads that call tiny() and then sleep. Prints the address space added, in KB. */
void start_idle_threads(void);

/* Waits for a child, which must succeed. */
void await_child(pid_t child);
