/* Prints the one line that the runtime may write to standard error, when a process cannot start to
 * record. Once there is a profile, trouble is noted there instead. */
#include <sys/resource.h>

#include "core.h"

#define MESSAGE_PREFIX "instrument: "

enum { MESSAGE_CAPACITY = 512, STANDARD_ERROR = 2 };

/* Returns words for a negative errno that came from making a folder or a file. */
static const char *describe_error(long result) {
    switch (-result) {
    case EACCES:
    case EPERM:
        return "permission denied";
    case EROFS:
        return "read-only file system";
    case ENOSPC:
    case EDQUOT:
        return "no space left";
    case EFBIG:
        return "file size limit reached";
    case ENOENT:
        return "no such file or folder";
    case ENOTDIR:
    case EEXIST:
        return "not a folder";
    case ENAMETOOLONG:
        return "path too long";
    case EMFILE:
    case ENFILE:
        return "too many open files";
    default:
        return "refused by the system";
    }
}

/* Returns whether our line can do no harm there. By the time a library is loaded, descriptor 2 may
 * be one of the program's data files. And under a limit on the size of files, our line would take
 * room that the program may need. */
static bool may_write_to(int fd) {
    struct stat status;
    struct rlimit limit = {0, 0};
    if (SYSCALL(fstat, fd, &status)) {
        return false;
    }
    if (S_ISCHR(status.st_mode) || S_ISFIFO(status.st_mode)) {
        return true;
    }
    SYSCALL(getrlimit, RLIMIT_FSIZE, &limit);
    return IMAGE.is_program && (!S_ISREG(status.st_mode) || limit.rlim_cur == RLIM_INFINITY);
}

/* Writes to a descriptor. A pipe that nobody reads raises SIGPIPE, which would kill the program, so
 * that signal is blocked and then consumed here. */
static void write_without_signal(int fd, const char *text, size_t size) {
    if (is_forbidden(SYS_rt_sigprocmask) || is_forbidden(SYS_rt_sigtimedwait)) {
        return;
    }
    SignalMask before = block_signals();
    if (SYSCALL(write, fd, text, size) == -EPIPE) {
        SignalMask raised = signal_bit(SIGPIPE);
        struct timespec no_wait = {0, 0};
        SYSCALL(rt_sigtimedwait, &raised, 0, &no_wait, sizeof(SignalMask));
    }
    restore_signals(before);
}

/* Prints "instrument: FACT SUBJECT (CAUSE); FIX". */
static void print_error(const char *fact, const char *subject, const char *cause, const char *fix) {
    char buffer[MESSAGE_CAPACITY];
    Text line = TEXT_IN(buffer);
    text_add(&line, MESSAGE_PREFIX);
    text_add(&line, fact);
    text_add(&line, subject);
    text_add(&line, " (");
    text_add(&line, cause);
    text_add(&line, "); ");
    text_add(&line, fix);
#ifdef __ANDROID__
    send_to_logcat(buffer + length_of(MESSAGE_PREFIX));
#endif
    buffer[line.length] = '\n'; /* in place of the terminator, so it always fits */
    if (may_write_to(STANDARD_ERROR)) {
        write_without_signal(STANDARD_ERROR, buffer, line.length + 1);
    }
}

/* Says that no profile can be written to `path`, for the reason in a negative errno. */
static void print_output_error(const char *path, long error) {
    print_error("cannot write a profile to ", path, describe_error(error),
                ON_ANDROID ? "set debug.instrument.output to a writable folder with room"
                           : "set INSTRUMENT_OUTPUT to a writable folder with room");
}
