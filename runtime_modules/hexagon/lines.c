/* Writes messages to the log, as the lines that docs/hexagon.md specifies. One thread at a time.
 * The work does not depend on the stream's id, so packet counts are the same in every run. */
#include "hexagon.h"

#ifdef INSTRUMENT_FARF
#include "HAP_farf.h"
#else
/* A program without an operating system need not have one. */
extern void halide_print(void *user_context, const char *text) INSTRUMENT_PRINT_BINDING;
#endif

enum { PIECE_BYTES = 96, LINE_CAPACITY = 200, STREAM_DIGITS = 12, WORD_DIGITS = 8 };

static struct {
    uint64_t stream;
    uint32_t sequence;
    uint32_t crc_table[256];

    /* The message being written. */
    char kind;
    uint32_t pipeline;
    uint32_t number;
    uint32_t piece;
    uint32_t size;
    uint8_t bytes[PIECE_BYTES + 2];
    char text[LINE_CAPACITY];
} lines;

static void lines_start(void) {
    const uint32_t polynomial = 0xedb88320;
    for (uint32_t byte = 0; byte < 256; byte++) {
        uint32_t crc = byte;
        for (int bit = 0; bit < 8; bit++) {
            crc = crc >> 1 ^ (crc & 1 ? polynomial : 0);
        }
        lines.crc_table[byte] = crc;
    }
    lines.stream = clock_entropy() >> (64 - 4 * STREAM_DIGITS);
}

/* With no digits given, as many as it needs. */
static char *put_field(char *cursor, uint64_t value, int digits) {
    if (!digits) {
        for (digits = 1; value >> 4 * digits; digits++) {
        }
    }
    *cursor++ = ':';
    while (digits-- > 0) {
        *cursor++ = "0123456789abcdef"[value >> 4 * digits & 15];
    }
    return cursor;
}

static char *put_base64(char *cursor) {
    static const char DIGITS[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    const uint8_t *bytes = lines.bytes, *end = bytes + lines.size;
    lines.bytes[lines.size] = lines.bytes[lines.size + 1] = 0;
    *cursor++ = ':';
    for (; bytes < end; bytes += 3) {
        uint32_t group = (uint32_t)bytes[0] << 16 | (uint32_t)bytes[1] << 8 | bytes[2];
        for (int shift = 18; shift >= 0; shift -= 6) {
            *cursor++ = DIGITS[group >> shift & 63];
        }
    }
    return cursor - (bytes - end); /* no padding */
}

static void piece_send(bool is_last) {
    char *cursor = lines.text;
    for (const char *mark = "IHX1"; *mark;) {
        *cursor++ = *mark++;
    }
    cursor = put_field(cursor, lines.stream, STREAM_DIGITS);
    cursor = put_field(cursor, lines.sequence++, 0);
    *cursor++ = ':';
    *cursor++ = is_last ? (char)(lines.kind - 'A' + 'a') : lines.kind;
    cursor = put_field(cursor, lines.pipeline, WORD_DIGITS);
    cursor = put_field(cursor, lines.number, 0);
    cursor = put_field(cursor, lines.piece++, 0);
    cursor = put_base64(cursor);
    uint32_t crc = UINT32_MAX;
    for (const char *byte = lines.text; byte < cursor; byte++) {
        crc = lines.crc_table[(uint8_t)(crc ^ (uint8_t)*byte)] ^ crc >> 8;
    }
    cursor = put_field(cursor, ~crc, WORD_DIGITS);
    lines.size = 0;
#ifdef INSTRUMENT_FARF
    *cursor = 0;
    FARF(ALWAYS, "%s", lines.text);
#else
    cursor[0] = '\n';
    cursor[1] = 0;
    void (*print)(void *, const char *) = halide_print;
    if (print) {
        print(NULL, lines.text);
    }
#endif
}

static void message_begin(char kind, const Pipeline *pipeline, uint32_t number, uint32_t piece) {
    if (!lines.sequence) {
        lines_start();
    }
    lines.kind = kind;
    lines.pipeline = (uint32_t)pipeline->id;
    lines.number = number;
    lines.piece = piece;
}

static void message_add_byte(uint8_t byte) {
    if (lines.size == PIECE_BYTES) {
        piece_send(false);
    }
    lines.bytes[lines.size++] = byte;
}

/* Seven bits to a byte, lowest first. */
static void message_add_number(uint64_t number) {
    for (; number >> 7; number >>= 7) {
        message_add_byte((uint8_t)(number | 128));
    }
    message_add_byte((uint8_t)number);
}
