/* Calls a function of its own and one of the library's, often enough for both to be demoted: in the
 * first thread, in a second one and in a forked child. `loading` opens the library only after its
 * own function is demoted, and closes it again. */
#include <dlfcn.h>
#include <pthread.h>
#include <sys/wait.h>

#include "cases.h"

long in_library(long sum);
void call_back(void (*function)(void));

static long (*library_function)(long);

KEEP long in_program(long sum) {
    BARRIER();
    return sum + 1;
}

KEEP void call_program(void) {
    long sum = 0;
    for (int i = 0; i < HOT; i++) {
        sum = in_program(sum);
    }
    REQUIRE(sum == HOT);
}

KEEP void *call_both(void *unused) {
    long sum = 0;
    for (int i = 0; i < HOT; i++) {
        sum = library_function(in_program(sum));
    }
    REQUIRE(sum == 4 * HOT);
    burn(0.02); /* long enough to be sampled */
    return unused;
}

int main(void) {
    call_program();
#ifdef LINKED
    library_function = in_library;
    call_back(call_program);
#else
    void *library = dlopen("libother.so", RTLD_NOW);
    REQUIRE(library);
    library_function = (long (*)(long))dlsym(library, "in_library");
    ((__typeof__(&call_back))dlsym(library, "call_back"))(call_program);
#endif
    call_both(NULL);

    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, call_both, NULL) == 0);
    REQUIRE(pthread_join(thread, NULL) == 0);

    pid_t child = fork();
    if (child == 0) {
        call_both(NULL);
        exit(0);
    }
    int status = -1;
    REQUIRE(waitpid(child, &status, 0) == child && status == 0);

#ifndef LINKED
    REQUIRE(dlclose(library) == 0);
#endif
    call_program();
    puts("done");
    return 0;
}
