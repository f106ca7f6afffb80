/* A service that does as each line of its input says, and answers with its process id when it is
 * done. A line is a word and a number. Between lines it waits in fgets(). */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define NOINLINE __attribute__((noinline))

static pthread_mutex_t gate = PTHREAD_MUTEX_INITIALIZER;
static pthread_t background;
static volatile int is_spinning, has_begun;
static void *volatile last_block;
static int to_worker[2], from_worker[2];

/* Each is long enough to stay timed. */
#define WORK(name, steps)                                                                          \
    NOINLINE void name(void) {                                                                     \
        for (volatile int i = 0; i < (steps); i++) {                                               \
        }                                                                                          \
    }
WORK(work_a, 100000)
WORK(work_b, 100001)
WORK(shared_step, 100002)

NOINLINE void tiny_a(void) {
    __asm__ volatile("nop");
}

NOINLINE void tiny_b(void) {
    __asm__ volatile("nop; nop");
}

NOINLINE void serve_a(long requests) {
    for (long i = 0; i < requests; i++) {
        work_a();
        shared_step();
        for (int j = 0; j < 100; j++) {
            tiny_a();
        }
    }
}

NOINLINE void serve_b(long requests) {
    for (long i = 0; i < requests; i++) {
        work_b();
        shared_step();
        for (int j = 0; j < 100; j++) {
            tiny_b();
        }
    }
}

NOINLINE void keep_a(long blocks) {
    for (long i = 0; i < blocks; i++) {
        last_block = malloc(1000);
    }
}

NOINLINE void churn_b(long blocks) {
    for (long i = 0; i < blocks; i++) {
        last_block = malloc(100);
        free(last_block);
    }
}

NOINLINE void nap(long milliseconds) {
    usleep((useconds_t)milliseconds * 1000);
    __asm__ volatile("");
}

NOINLINE void *run_b(void *requests) {
    serve_b((long)requests);
    return NULL;
}

/* One call that lasts until it is told to end. */
NOINLINE void *spin(void *unused) {
    has_begun = 1;
    while (is_spinning) {
    }
    return unused;
}

NOINLINE void *keep_serving(void *unused) {
    has_begun = 1;
    while (is_spinning) {
        serve_a(1);
        serve_b(2);
        usleep(2000);
    }
    return unused;
}

NOINLINE void *pass_gate(void *unused) {
    has_begun = 1;
    pthread_mutex_lock(&gate);
    pthread_mutex_unlock(&gate);
    return unused;
}

NOINLINE void open_gate(void) {
    pthread_mutex_unlock(&gate);
    __asm__ volatile("");
}

static void start_background(void *(*function)(void *)) {
    has_begun = 0;
    is_spinning = 1;
    pthread_create(&background, NULL, function, NULL);
    while (!has_begun) {
        usleep(100);
    }
}

/* A forked process that serves until its parent has ended. */
NOINLINE void worker(void) {
    long requests;
    close(to_worker[1]);
    while (read(to_worker[0], &requests, sizeof(requests)) > 0) {
        serve_b(requests);
        if (write(from_worker[1], "", 1) < 0) {
            break;
        }
    }
    _exit(0);
}

static int ask_worker(long requests) {
    char answer;
    return write(to_worker[1], &requests, sizeof(requests)) > 0 &&
           read(from_worker[0], &answer, 1) > 0;
}

static void fork_and_wait(long requests) {
    pid_t child = fork();
    if (child == 0) {
        serve_b(requests);
        exit(0);
    }
    waitpid(child, NULL, 0);
}

NOINLINE void leak_in_child(void) {
    pid_t child = fork();
    if (child == 0) {
        last_block = malloc(1000);
        exit(0);
    }
    waitpid(child, NULL, 0);
}

static void thread_and_join(long requests) {
    pthread_t thread;
    pthread_create(&thread, NULL, run_b, (void *)requests);
    pthread_join(thread, NULL);
}

static void obey(const char *word, long number) {
    if (!strcmp(word, "a")) {
        serve_a(number);
    } else if (!strcmp(word, "b")) {
        serve_b(number);
    } else if (!strcmp(word, "keep")) {
        keep_a(number);
    } else if (!strcmp(word, "churn")) {
        churn_b(number);
    } else if (!strcmp(word, "nap")) {
        nap(number);
    } else if (!strcmp(word, "threads")) {
        for (long i = 0; i < number; i++) {
            thread_and_join(1);
        }
    } else if (!strcmp(word, "forks")) {
        for (long i = 0; i < number; i++) {
            fork_and_wait(1);
        }
    } else if (!strcmp(word, "leaky_forks")) {
        for (long i = 0; i < number; i++) {
            leak_in_child();
        }
    } else if (!strcmp(word, "start_worker") && !pipe(to_worker) && !pipe(from_worker)) {
        if (fork() == 0) {
            worker();
        }
        ask_worker(number);
    } else if (!strcmp(word, "worker")) {
        ask_worker(number);
    } else if (!strcmp(word, "daemon") && fork() != 0) {
        exit(0);
    } else if (!strcmp(word, "spin")) {
        start_background(spin);
    } else if (!strcmp(word, "serve")) {
        start_background(keep_serving);
    } else if (!strcmp(word, "close_gate")) {
        pthread_mutex_lock(&gate);
        start_background(pass_gate);
    } else if (!strcmp(word, "open_gate")) {
        open_gate();
        pthread_join(background, NULL);
    } else if (!strcmp(word, "stop")) {
        is_spinning = 0;
        pthread_join(background, NULL);
    }
}

int main(void) {
    char line[64], word[64];
    long number = 0;
    while (fgets(line, sizeof(line), stdin) && sscanf(line, "%63s %ld", word, &number) > 0) {
        obey(word, number);
        printf("%d\n", getpid());
        fflush(stdout);
    }
    return 0;
}
