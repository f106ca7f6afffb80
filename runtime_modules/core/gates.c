/* The environment, and the runtime's one line on standard error. */
#include <sys/resource.h>

#include "core.h"

enum { COMPLAINT_CAPACITY = 512 };

/* The value, or null if the variable is unset or empty. */
static const char *find_setting(char **environment, const char *name) {
    size_t length = length_of(name);
    for (char **entry = environment; entry && *entry; entry++) {
        if (starts_with(*entry, name) && (*entry)[length] == '=') {
            return (*entry)[length + 1] ? *entry + length + 1 : NULL;
        }
    }
    return NULL;
}

/* On Android a system property stands in for a variable. Its value is copied to `room`. */
static const char *read_setting(char **environment, const char *name, char room[SETTING_CAPACITY]) {
    const char *value = find_setting(environment, name);
#ifdef __ANDROID__
    value = value ? value : system_property(name, room);
#endif
    (void)room;
    return value;
}

/* `variable` is libc's, or null in a link without it. */
static char **environment_in(char ***variable) {
    return variable && *variable ? *variable : IMAGE.first_environment;
}

/* The value lasts to the end of the block that asks for it. */
#define SETTING(name)                                                                              \
    read_setting(environment_in(PROCESS->environment), name, (char[SETTING_CAPACITY]){0})

static const char *skip_spaces(const char *cursor) {
    while (*cursor == ' ' || *cursor == '\t' || *cursor == '\r') {
        cursor++;
    }
    return cursor;
}

/* Compares with a lower-case word, whatever the letter case and the spaces around. */
static bool is_word(const char *value, const char *word) {
    for (value = skip_spaces(value); *word; value++, word++) {
        if (lower_case(*value) != *word) {
            return false;
        }
    }
    return !*skip_spaces(value);
}

static bool is_off(const char *value) {
    return !value || is_word(value, "") || is_word(value, "0") || is_word(value, "false") ||
           is_word(value, "off") || is_word(value, "no");
}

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

/* By the time a library is loaded, descriptor 2 may be one of the program's data files. And under
 * a limit on the size of files, our line would take room that the program may need. */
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

/* A pipe that nobody reads raises SIGPIPE, which is taken back here. */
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

/* Prints "instrument: FACT SUBJECT (CAUSE); FIX". It is only for a process that cannot start to
 * record. Once there is a profile, trouble goes into that. */
static void print_error(const char *fact, const char *subject, const char *cause, const char *fix) {
    char buffer[COMPLAINT_CAPACITY];
    Text line = TEXT_IN(buffer);
    text_add(&line, "instrument: ");
    text_add(&line, fact);
    text_add(&line, subject);
    text_add(&line, " (");
    text_add(&line, cause);
    text_add(&line, "); ");
    text_add(&line, fix);
#ifdef __ANDROID__
    send_to_logcat(buffer + length_of("instrument: "));
#endif
    buffer[line.length] = '\n'; /* in place of the terminator, so it always fits */
    const int standard_error = 2;
    if (may_write_to(standard_error)) {
        write_without_signal(standard_error, buffer, line.length + 1);
    }
}

static void print_output_error(const char *path, long error) {
    print_error("cannot write a profile to ", path, describe_error(error),
                ON_ANDROID ? "set debug.instrument.output to a writable folder with room"
                           : "set INSTRUMENT_OUTPUT to a writable folder with room");
}
