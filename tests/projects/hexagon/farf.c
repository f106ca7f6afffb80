/* Stands in for the DSP's own logging, with a prefix like those that it adds. */
#include <stdarg.h>

#include "dsp/system.h"

void HAP_debug_v2(int level, const char *file, int line, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const char *parts[] = {"V adsprpc : ", file, ":12:0x30b5:8: ",
                           strcmp(format, "%s") ? format : va_arg(arguments, const char *), "\n"};
    for (int i = 0; i < 5; i++) {
        halide_print(0, parts[i]);
    }
    va_end(arguments);
}
