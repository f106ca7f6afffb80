/* Makes its calls in processes and threads that start, or end, in unusual ways. */
#include <sched.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "work.h"

enum { AT_ONCE = 4, CALLS_IN_REQUEST = 3, RACE_CALLS = 4 * 1000 * 1000, STACK_SIZE = 256 * 1024 };

KEEP void serve_request(void) {
    work(CALLS_IN_REQUEST);
    BARRIER();
}

static pid_t fork_for_request(void) {
    pid_t child = fork();
    if (child == 0) {
        serve_request();
        _exit(0);
    }
    return child;
}

/* The child and the orphaned grandchild serve a request each. The pipe closes when both end. */
static void fork_twice(void) {
    int ends[2];
    char byte;
    REQUIRE(pipe(ends) == 0);
    pid_t child = fork();
    if (child == 0) {
        fork_for_request();
        serve_request();
        exit(0);
    }
    close(ends[1]);
    await_child(child);
    REQUIRE(read(ends[0], &byte, 1) == 0);
    close(ends[0]);
}

static void fork_several_at_once(void) {
    pid_t children[AT_ONCE];
    for (int i = 0; i < AT_ONCE; i++) {
        children[i] = fork_for_request();
    }
    for (int i = 0; i < AT_ONCE; i++) {
        await_child(children[i]);
    }
}

static void fork_and_be_killed(void) {
    int status = 0;
    pid_t child = fork();
    if (child == 0) {
        serve_request();
        raise(SIGKILL);
    }
    REQUIRE(waitpid(child, &status, 0) == child && WTERMSIG(status) == SIGKILL);
}

/* A round has ten children, which serve one request each. */
static void fork_rounds(int children, int one_is_killed) {
    for (int round = 0; round < children / 10; round++) {
        fork_twice();
        fork_several_at_once();
        for (int i = 0; i < 3; i++) {
            await_child(fork_for_request());
        }
        if (one_is_killed) {
            fork_and_be_killed();
        } else {
            await_child(fork_for_request());
        }
    }
}

static atomic_int threads_are_done;

static void *serve_in_thread(void *unused) {
    serve_request();
    return unused;
}

static void *start_threads(void *count) {
    for (long i = 0; i < (long)count; i++) {
        pthread_t thread;
        REQUIRE(pthread_create(&thread, NULL, serve_in_thread, NULL) == 0);
        pthread_join(thread, NULL);
    }
    threads_are_done = 1;
    return NULL;
}

/* Some of the forks come while a new thread has the runtime's lock. Prints the requests served. */
static void fork_while_threads_start(long threads) {
    pthread_t starter;
    long children = 0;
    REQUIRE(pthread_create(&starter, NULL, start_threads, (void *)threads) == 0);
    for (; !threads_are_done; children++) {
        fork_for_request();
    }
    while (wait(NULL) > 0) {
    }
    pthread_join(starter, NULL);
    printf("%ld\n", threads + children);
}

/* In memory that forked children share too. */
static struct {
    atomic_int entered, arrived, finished;
} *race;

/* Calls are lost only while two processors run at once, and the scheduler may not choose that. */
__attribute__((always_inline)) static inline void move_to_own_processor(int runner) {
    cpu_set_t allowed, chosen;
    sched_getaffinity(0, sizeof(allowed), &allowed);
    CPU_ZERO(&chosen);
    for (int processor = 0, seen = 0; processor < CPU_SETSIZE; processor++) {
        if (CPU_ISSET(processor, &allowed) && seen++ % 2 == runner) {
            CPU_SET(processor, &chosen);
        }
    }
    sched_setaffinity(0, sizeof(chosen), &chosen); /* fails if there is only one */
}

/* Two runners call tiny() at the same time. Without a race to join, it returns at once.
 *
 * A runner calls no timed function first, since that would tell the runtime of it. */
KEEP int run_race(void *unused) {
    if (!race) {
        return 0;
    }
    move_to_own_processor(race->entered++);
    for (race->arrived++; race->arrived < 2;) {
    }
    for (long i = 0; i < RACE_CALLS; i++) {
        tiny();
    }
    race->finished++;
    return 0;
}

KEEP void on_timer(union sigval unused) {
    run_race(NULL);
    BARRIER();
}

/* Gets all the runners' functions demoted. */
static void prepare_race(void) {
    heat();
    for (int i = 0; i < HOT; i++) {
        on_timer((union sigval){0});
    }
    race = mmap(NULL, sizeof(*race), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
}

__attribute__((always_inline)) static inline void race_with_child(pid_t child) {
    REQUIRE(child >= 0);
    run_race(NULL);
    if (child == 0) {
        _exit(0);
    }
    await_child(child);
}

static char runner_stack[STACK_SIZE] __attribute__((aligned(16)));

/* The thread shares this one's thread pointer. The kernel clears `is_alive` when it ends. */
static void race_with_cloned_thread(void) {
    static volatile pid_t is_alive = 1;
    int flags = CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD | CLONE_SYSVSEM |
                CLONE_CHILD_CLEARTID;
    REQUIRE(clone(run_race, runner_stack + STACK_SIZE, flags, NULL, NULL, NULL, &is_alive) > 0);
    run_race(NULL);
    while (is_alive) {
        usleep(1000);
    }
}

static void race_with_timer_thread(void) {
    timer_t timer;
    struct sigevent event = {.sigev_notify = SIGEV_THREAD, .sigev_notify_function = on_timer};
    REQUIRE(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0);
    REQUIRE(timer_settime(timer, 0, &(struct itimerspec){.it_value = {0, 1}}, NULL) == 0);
    run_race(NULL);
    while (race->finished < 2) {
        usleep(1000);
    }
}

int main(int argc, char **argv) {
    EACH_STEP {
        CASE("forks-and-threads") {
            fork_while_threads_start(atol(STEP_VALUE()));
        }
        CASE("forks") {
            fork_rounds(atoi(STEP_VALUE()), 0);
        }
        CASE("forks-and-kills") {
            fork_rounds(atoi(STEP_VALUE()), 1);
        }
        CASE("prepare-race") {
            prepare_race();
        }
        CASE("_Fork") {
            race_with_child(_Fork());
        }
        CASE("fork-by-syscall") {
            race_with_child(syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0));
        }
        CASE("clone-process") {
            race_with_child(clone(run_race, runner_stack + STACK_SIZE, CLONE_VM | SIGCHLD, NULL));
        }
        CASE("clone-thread") {
            race_with_cloned_thread();
        }
        CASE("timer-thread") {
            race_with_timer_thread();
        }
        CASE("heat") {
            heat();
        }
        CASE("_exit") {
            _exit(0);
        }
        CASE("exec") {
            REQUIRE(execlp("true", "true", NULL) == 0);
        }
    }
    return 0;
}
