/* The call-tree cases that every runtime must record alike. Each has functions of its own, and a
 * row in tests/runtime/test_call_trees.py with what is expected. target.h explains the macros. */
#include "target.h"

/* Nesting, with work before and after each call. */

FUNCTION void inner(void) {
    ENTER();
    WORK(4);
}

FUNCTION void middle(void) {
    ENTER();
    WORK(2);
    inner();
    WORK(1);
}

FUNCTION void outer(void) {
    ENTER();
    WORK(1);
    middle();
    WORK(2);
}

/* Repeated calls, of a function that works and of one that does nothing. */

FUNCTION void step(void) {
    ENTER();
    WORK(1);
}

FUNCTION void nothing(void) {
    ENTER();
}

FUNCTION void repeat(void) {
    ENTER();
    for (int i = 0; i < 25; i++) {
        step();
        nothing();
    }
}

/* One callee under two callers. */

FUNCTION void shared(int units) {
    ENTER();
    WORK(units);
}

FUNCTION void left(void) {
    ENTER();
    shared(1);
    shared(1);
}

FUNCTION void right(void) {
    ENTER();
    shared(5);
}

FUNCTION void both(void) {
    ENTER();
    left();
    right();
    left();
}

/* One call site that reaches two functions. */

FUNCTION void on_even(void) {
    ENTER();
    WORK(1);
}

FUNCTION void on_odd(void) {
    ENTER();
    WORK(3);
}

FUNCTION void dispatch(void) {
    ENTER();
    static void (*volatile handlers[])(void) = {on_even, on_odd};
    for (int i = 0; i < 5; i++) {
        handlers[i % 2]();
    }
}

/* Direct recursion. */

FUNCTION void lift_off(void) {
    ENTER();
    WORK(5);
}

FUNCTION void count_down(int from) {
    ENTER();
    WORK(1);
    if (from > 0) {
        count_down(from - 1);
    } else {
        lift_off();
    }
    WORK(1);
}

/* Recursion that branches. */

FUNCTION void fibonacci(int n) {
    ENTER();
    WORK(1);
    if (n >= 2) {
        fibonacci(n - 1);
        fibonacci(n - 2);
    }
}

/* Mutual recursion, with nearly all the work at the bottom: a -> b -> a -> leaf. */

void b(void);

FUNCTION void leaf(void) {
    ENTER();
    WORK(20);
}

FUNCTION void a(int is_first) {
    ENTER();
    WORK(1);
    if (is_first) {
        b();
    } else {
        leaf();
    }
}

FUNCTION void b(void) {
    ENTER();
    a(0);
}

/* Mutual recursion for several rounds, with work on the way back. */

void pong(int rounds);

FUNCTION void ping(int rounds) {
    ENTER();
    if (rounds > 0) {
        pong(rounds);
    }
    WORK(1);
}

FUNCTION void pong(int rounds) {
    ENTER();
    ping(rounds - 1);
    WORK(2);
}

/* A cycle of three functions, as in a recursive-descent parser. */

void expression(int depth);

FUNCTION void factor(int depth) {
    ENTER();
    WORK(1);
    if (depth > 1) {
        expression(depth - 1);
    }
}

FUNCTION void term(int depth) {
    ENTER();
    WORK(2);
    factor(depth);
}

FUNCTION void expression(int depth) {
    ENTER();
    WORK(3);
    term(depth);
}

/* Recursion through a different function each time. */

void visit(int depth);

FUNCTION void visit_list(void) {
    ENTER();
    visit(1);
}

FUNCTION void visit_item(void) {
    ENTER();
    visit(2);
}

FUNCTION void visit(int depth) {
    ENTER();
    WORK(2);
    if (depth == 0) {
        visit_list();
    } else if (depth == 1) {
        visit_item();
    }
}

/* Forty different functions, each inside the last: level_00 to level_47, numbered in octal. */

#define LEVEL(name, next)                                                                          \
    FUNCTION void name(void) {                                                                     \
        ENTER();                                                                                   \
        WORK(1);                                                                                   \
        next();                                                                                    \
    }

/* clang-format off */
#define EIGHT_LEVELS(prefix, next)                                                                 \
    LEVEL(prefix##7, next)      LEVEL(prefix##6, prefix##7) LEVEL(prefix##5, prefix##6)            \
    LEVEL(prefix##4, prefix##5) LEVEL(prefix##3, prefix##4) LEVEL(prefix##2, prefix##3)            \
    LEVEL(prefix##1, prefix##2) LEVEL(prefix##0, prefix##1)
/* clang-format on */

FUNCTION void bottom(void) {
    ENTER();
    WORK(1);
}

EIGHT_LEVELS(level_4, bottom)
EIGHT_LEVELS(level_3, level_40)
EIGHT_LEVELS(level_2, level_30)
EIGHT_LEVELS(level_1, level_20)
EIGHT_LEVELS(level_0, level_10)

/* Recursion that is deeper than the board's stack of open calls, and a call after it. */

FUNCTION void descend(int levels) {
    ENTER();
    WORK(1);
    if (levels > 1) {
        descend(levels - 1);
    }
}

FUNCTION void surface(void) {
    ENTER();
    WORK(3);
}

FUNCTION void dive(void) {
    ENTER();
    descend(200);
    surface();
}

/* Exits that are skipped, before another call. */

FUNCTION void give_up(void) {
    ENTER();
    WORK(2);
    FAIL();
}

FUNCTION void try_once(void) {
    ENTER();
    WORK(1);
    give_up();
}

FUNCTION void recover(void) {
    ENTER();
    WORK(4);
}

FUNCTION void try_and_recover(void) {
    ENTER();
    ATTEMPT(try_once());
    recover();
    WORK(1);
}

/* Exits of recursive calls that are skipped, before a return. */

FUNCTION void search(int depth) {
    ENTER();
    WORK(1);
    if (depth > 1) {
        search(depth - 1);
    } else if (depth == 1) {
        FAIL();
    }
}

FUNCTION void try_search(void) {
    ENTER();
    ATTEMPT(search(3));
}

FUNCTION void search_then_work(void) {
    ENTER();
    try_search();
    WORK(5);
}

int main(void) {
    outer();
    repeat();
    both();
    dispatch();
    count_down(2);
    fibonacci(5);
    a(1);
    ping(3);
    expression(3);
    visit(0);
    level_00();
    dive();
    try_and_recover();
    try_and_recover();
    search_then_work();
    return 0;
}
