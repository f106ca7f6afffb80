/* Spends its time in one entry of the PLT, by making that entry jump to itself. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <link.h>
#include <signal.h>
#include <sys/time.h>
#include <unistd.h>

static ElfW(Addr) dynamic_value(long tag) {
    const ElfW(Dyn) *entry = _DYNAMIC;
    while (entry->d_tag != tag) {
        entry++;
    }
    return entry->d_un.d_val;
}

/* Returns the word of the GOT through which the PLT reaches a function that has been called. */
static void **slot_of(const char *name) {
    const ElfW(Rela) *relocation = (const ElfW(Rela) *)dynamic_value(DT_JMPREL);
    while (*(void **)relocation->r_offset != dlsym(RTLD_NEXT, name)) {
        relocation++;
    }
    return (void **)relocation->r_offset;
}

static void finish(int number) {
    (void)number;
    _exit(0);
}

__attribute__((noinline)) int caller(void) {
    return getppid() + 1;
}

int main(void) {
    caller();
    *slot_of("getppid") = (void *)getppid;
    signal(SIGPROF, finish);
    setitimer(ITIMER_PROF, &(struct itimerval){.it_value = {0, 200 * 1000}}, NULL);
    return caller() + 1;
}
