/* Provides what an Android app has in place of an environment, a home folder and standard error:
 * system properties, its cache folder and logcat. */
#include <sys/socket.h>
#include <sys/un.h>

#include "core.h"

#ifndef INSTRUMENT_LOG_SOCKET
#define INSTRUMENT_LOG_SOCKET "/dev/socket/logdw"
#endif

#define VARIABLE_PREFIX "INSTRUMENT_"

enum { LOG_MAIN = 0, LOG_PRIORITY_WARNING = 5 };

/* An app's uid is its user's number times IDS_PER_USER, plus the app's own number. */
enum { IDS_PER_USER = 100000, FIRST_APP_ID = 10000 };

/* What comes before the text in a datagram for the log daemon. */
typedef struct __attribute__((packed)) {
    uint8_t log;
    uint16_t tid;
    uint32_t seconds;
    uint32_t nanoseconds;
    uint8_t priority;
    char tag[sizeof("instrument")];
} LogHeader;

extern int __system_property_get(const char *name, char *value) __attribute__((weak));

/* Reads the property that stands for an environment variable, or returns null. INSTRUMENT_MODE is
 * debug.instrument.mode. A variable without that prefix keeps its whole name, in lower case. */
static const char *system_property(const char *variable, char value[SETTING_CAPACITY]) {
    char buffer[2 * KEY_CAPACITY];
    Text name = TEXT_IN(buffer);
    text_add(&name, "debug.instrument.");
    if (starts_with(variable, VARIABLE_PREFIX)) {
        variable += length_of(VARIABLE_PREFIX);
    }
    for (; *variable; variable++) {
        text_add_char(&name, lower_case(*variable));
    }
    if (__system_property_get && __system_property_get(buffer, value) > 0) {
        return value;
    }
    return NULL;
}

/* Sends a line to logcat, in the datagram that bionic sends from a signal handler. A hook cannot
 * call liblog. */
static void send_to_logcat(const char *line) {
    struct timespec now = {0, 0};
    SYSCALL(clock_gettime, CLOCK_REALTIME, &now);
    LogHeader head = {
        .log = LOG_MAIN,
        .tid = (uint16_t)SYSCALL(gettid, 0),
        .seconds = (uint32_t)now.tv_sec,
        .nanoseconds = (uint32_t)now.tv_nsec,
        .priority = LOG_PRIORITY_WARNING,
        .tag = "instrument",
    };
    static const struct sockaddr_un address = {AF_UNIX, INSTRUMENT_LOG_SOCKET};
    struct iovec parts[] = {{&head, sizeof(head)}, {(void *)line, length_of(line) + 1}};
    long fd = SYSCALL(socket, AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0) {
        return;
    }
    if (SYSCALL(connect, fd, &address, sizeof(address)) == 0) {
        SYSCALL(writev, fd, parts, COUNT_OF(parts));
    }
    SYSCALL(close, fd);
}

/* Adds the path of the app's cache folder. An app's process is named PACKAGE or PACKAGE:PART. A
 * program that adb starts has no cache, and gets /data/local/tmp. */
static void add_cache_folder(Text *folder) {
    uint64_t user = (uint64_t)SYSCALL(getuid, 0);
    char name[4 * KEY_CAPACITY];
    if (user % IDS_PER_USER < FIRST_APP_ID ||
        !read_small_file("/proc/self/cmdline", name, sizeof(name))) {
        text_add(folder, "/data/local/tmp");
        return;
    }
    text_add(folder, "/data/user/");
    text_add_number(folder, user / IDS_PER_USER);
    text_add_char(folder, '/');
    for (const char *letter = name; *letter && *letter != ':'; letter++) {
        text_add_char(folder, *letter);
    }
    text_add(folder, "/cache");
}
