/* The DSP's way to its log. */
#include "hexagon.h"

#ifdef INSTRUMENT_FARF
#include "HAP_farf.h"
#else
/* A program without an operating system need not have one. */
extern void halide_print(void *user_context, const char *text) INSTRUMENT_PRINT_BINDING;
#endif

static uint32_t crc_table[256];

static uint32_t crc_add(uint32_t crc, uint8_t byte) {
    return crc_table[(uint8_t)(crc ^ byte)] ^ crc >> 8;
}

static void line_print(char *text, char *end) {
#ifdef INSTRUMENT_FARF
    *end = 0;
    FARF(ALWAYS, "%s", text);
#else
    end[0] = '\n';
    end[1] = 0;
    void (*print)(void *, const char *) = halide_print;
    if (print) {
        print(NULL, text);
    }
#endif
}

static void output_begin(char kind, const Pipeline *pipeline, uint32_t number, uint32_t piece) {
    if (!lines.sequence) {
        for (uint32_t byte = 0; byte < 256; byte++) {
            crc_table[byte] = crc_of_byte((uint8_t)byte);
        }
        lines.stream = clock_entropy() >> 16;
    }
    message_begin(kind, (uint32_t)pipeline->id, number, piece);
}
