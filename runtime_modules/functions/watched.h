/* Lists the functions of libc whose calls the runtime watches, each with its Effect: the reason to
 * watch it. redirects.c intercepts the calls, and watched_calls.c acts on them. Assembly reads
 * these lists too. */
#pragma once

/* Every way to have one of the effects passes through one of these, even from inside libc. */
#define BASIC_FUNCTIONS(X)                                                                         \
    X(syscall, CALLS_BY_NUMBER)                                                                    \
    X(pthread_create, STARTS_POSIX_THREAD)                                                         \
    X(clone, CLONES)                                                                               \
    X(_Fork, FORKS)                                                                                \
    X(_exit, EXITS)                                                                                \
    X(_Exit, EXITS)                                                                                \
    X(execve, REPLACES_PROCESS)                                                                    \
    X(execveat, REPLACES_PROCESS)                                                                  \
    X(fexecve, REPLACES_PROCESS)                                                                   \
    X(sigaction, SETS_ACTION)                                                                      \
    X(sigaltstack, SETS_SIGNAL_STACK)                                                              \
    X(pthread_sigmask, SETS_MASK)                                                                  \
    X(prctl, CONTROLS_PROCESS)                                                                     \
    X(arch_prctl, SETS_REGISTER)                                                                   \
    X(setuid, SETS_USER)                                                                           \
    X(seteuid, SETS_USER)                                                                          \
    X(setfsuid, SETS_USER)                                                                         \
    X(setreuid, SETS_USERS)                                                                        \
    X(setresuid, SETS_USERS)                                                                       \
    X(chroot, SETS_ROOT)                                                                           \
    X(capset, RESTRICTS_ACCESS)                                                                    \
    X(unshare, MAKES_NAMESPACE)                                                                    \
    X(setns, ENTERS_NAMESPACE)

/* Each of these calls the basic function that is named last. It is watched only if the basic one's
 * code could not be changed, because libc's own calls of that one then go unseen. */
#define DERIVED_FUNCTIONS(X)                                                                       \
    X(thrd_create, STARTS_C11_THREAD, pthread_create)                                              \
    X(timer_create, MAY_START_THREADS, pthread_create)                                             \
    X(mq_notify, MAY_START_THREADS, pthread_create)                                                \
    X(getaddrinfo_a, MAY_START_THREADS, pthread_create)                                            \
    X(aio_read, MAY_START_THREADS, pthread_create)                                                 \
    X(aio_read64, MAY_START_THREADS, pthread_create)                                               \
    X(aio_write, MAY_START_THREADS, pthread_create)                                                \
    X(aio_write64, MAY_START_THREADS, pthread_create)                                              \
    X(aio_fsync, MAY_START_THREADS, pthread_create)                                                \
    X(aio_fsync64, MAY_START_THREADS, pthread_create)                                              \
    X(lio_listio, MAY_START_THREADS, pthread_create)                                               \
    X(lio_listio64, MAY_START_THREADS, pthread_create)                                             \
    X(quick_exit, BEGINS_EXIT, _exit)                                                              \
    X(daemon, REPLACES_PROCESS, _exit)                                                             \
    X(execl, REPLACES_PROCESS, execve)                                                             \
    X(execle, REPLACES_PROCESS, execve)                                                            \
    X(execlp, REPLACES_PROCESS, execve)                                                            \
    X(execv, REPLACES_PROCESS, execve)                                                             \
    X(execvp, REPLACES_PROCESS, execve)                                                            \
    X(execvpe, REPLACES_PROCESS, execve)                                                           \
    X(signal, SETS_HANDLER, sigaction)                                                             \
    X(__sysv_signal, SETS_HANDLER, sigaction)                                                      \
    X(sigprocmask, SETS_MASK, pthread_sigmask)                                                     \
    X(dladdr, NAMES_ADDRESS, syscall)

#define COUNT_ONE(...) +1
/* There is a stub for each function, and one for the exit routine of Go's runtime. */
#define REDIRECT_COUNT (1 BASIC_FUNCTIONS(COUNT_ONE) DERIVED_FUNCTIONS(COUNT_ONE))
/* The size of a stub, in bytes. */
#define REDIRECT_SIZE 16
