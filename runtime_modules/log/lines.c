/* Writes messages as the log lines that docs/hexagon.md specifies. One thread at a time.
 * The work does not depend on the stream's id, so packet counts are the same in every run. */
#include <stdbool.h>
#include <stdint.h>

enum { PIECE_BYTES = 96, LINE_CAPACITY = 200, WORD_DIGITS = 8, STREAM_HIGH_DIGITS = 4 };
enum { DESCRIPTION = 'D', SNAPSHOT = 'S' };

/* What includes this file defines these. A line has room for two more characters at `end`. */
static uint32_t crc_add(uint32_t crc, uint8_t byte);
static void line_print(char *text, char *end);

static struct {
    uint64_t stream; /* 48 bits */
    uint32_t sequence;

    /* The message being written. */
    char kind;
    uint32_t subject;
    uint32_t number;
    uint32_t piece;
    uint32_t size;
    uint8_t bytes[PIECE_BYTES];
    char text[LINE_CAPACITY];
} lines;

static uint32_t crc_of_byte(uint8_t byte) {
    const uint32_t polynomial = 0xedb88320;
    uint32_t crc = byte;
    for (int bit = 0; bit < 8; bit++) {
        crc = crc >> 1 ^ (crc & 1 ? polynomial : 0);
    }
    return crc;
}

/* With no digits given, as many as it needs. */
static char *put_number(char *cursor, uint32_t value, int digits) {
    if (!digits) {
        for (digits = 1; digits < WORD_DIGITS && value >> 4 * digits; digits++) {
        }
    }
    while (digits-- > 0) {
        *cursor++ = "0123456789abcdef"[value >> 4 * digits & 15];
    }
    return cursor;
}

static char *put_field(char *cursor, uint32_t value, int digits) {
    *cursor++ = ':';
    return put_number(cursor, value, digits);
}

static char *put_text(char *cursor, const char *text) {
    while (*text) {
        *cursor++ = *text++;
    }
    return cursor;
}

/* Without padding. */
static char *put_base64(char *cursor, const uint8_t *bytes, uint32_t size) {
    static const char DIGITS[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    const uint8_t *end = bytes + size;
    for (; bytes < end; bytes += 3) {
        uint32_t group = (uint32_t)bytes[0] << 16 | (bytes + 1 < end ? bytes[1] << 8 : 0) |
                         (bytes + 2 < end ? bytes[2] : 0);
        for (int shift = 18; shift >= 0; shift -= 6) {
            *cursor++ = DIGITS[group >> shift & 63];
        }
    }
    return cursor - (bytes - end);
}

static void piece_send(bool is_last) {
    char *cursor = put_text(lines.text, "IHX1");
    cursor = put_field(cursor, (uint32_t)(lines.stream >> 32), STREAM_HIGH_DIGITS);
    cursor = put_number(cursor, (uint32_t)lines.stream, WORD_DIGITS);
    cursor = put_field(cursor, lines.sequence++, 0);
    *cursor++ = ':';
    *cursor++ = is_last ? (char)(lines.kind - 'A' + 'a') : lines.kind;
    cursor = put_field(cursor, lines.subject, WORD_DIGITS);
    cursor = put_field(cursor, lines.number, 0);
    cursor = put_field(cursor, lines.piece++, 0);
    *cursor++ = ':';
    cursor = put_base64(cursor, lines.bytes, lines.size);
    uint32_t crc = UINT32_MAX;
    for (const char *byte = lines.text; byte < cursor; byte++) {
        crc = crc_add(crc, (uint8_t)*byte);
    }
    lines.size = 0;
    line_print(lines.text, put_field(cursor, ~crc, WORD_DIGITS));
}

static void message_begin(char kind, uint32_t subject, uint32_t number, uint32_t piece) {
    lines.kind = kind;
    lines.subject = subject;
    lines.number = number;
    lines.piece = piece;
    lines.size = 0;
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
