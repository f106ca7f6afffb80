/* format_log FORMAT...: prints standard input's lines as `adb logcat -v` would, with Android's own
 * formatter. */
#include <log/logprint.h>
#include <stdio.h>
#include <string.h>

int main(int argc, char **argv) {
    AndroidLogFormat *format = android_log_format_new();
    for (int i = 1; i < argc; i++) {
        if (android_log_formatFromString(argv[i]) == FORMAT_OFF) {
            return 2;
        }
        android_log_setPrintFormat(format, android_log_formatFromString(argv[i]));
    }
    char line[1024];
    for (long count = 0; fgets(line, sizeof(line), stdin); count++) {
        AndroidLogEntry entry = {1700000000,   count * 1000, ANDROID_LOG_INFO, 10123,
                                 12,           13,           "halide",         6,
                                 strlen(line), line};
        android_log_printLogLine(format, 1, &entry);
    }
    return 0;
}
