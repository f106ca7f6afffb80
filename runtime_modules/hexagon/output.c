/* Prints lines to the DSP's log, through the Hexagon SDK's FARF macro or else halide_print. */
#include "hexagon.h"

#ifdef INSTRUMENT_FARF
#include "HAP_farf.h"
#else
/* This is weak where it can be, because a program without an operating system may lack it. */
extern void halide_print(void *user_context, const char *text) INSTRUMENT_PRINT_BINDING;
#endif

enum { CRC_TABLE_SIZE = 256, STREAM_ID_BITS = 48 };

static uint32_t crc_table[CRC_TABLE_SIZE];

/* log/lines.c calls the next two functions. */
static uint32_t crc_add(uint32_t crc, uint8_t byte) {
    return crc_table[(uint8_t)(crc ^ byte)] ^ (crc >> 8);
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

/* Starts a message about a pipeline. The first one also sets up the CRC and the stream's id. */
static void output_begin(char kind, const Pipeline *pipeline, uint32_t snapshot,
                         uint32_t first_piece) {
    if (log_writer.sequence == 0) {
        for (uint32_t byte = 0; byte < CRC_TABLE_SIZE; byte++) {
            crc_table[byte] = crc_of_byte((uint8_t)byte);
        }
        log_writer.stream = random_seed() >> (64 - STREAM_ID_BITS);
    }
    message_begin(kind, (uint32_t)pipeline->id, snapshot, first_piece);
}
