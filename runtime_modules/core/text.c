/* Compares, parses and builds strings, without libc. */
#include "core.h"

/* Starts an empty Text in an array. */
#define TEXT_IN(buffer) text_in(buffer, sizeof(buffer))

static size_t length_of(const char *string) {
    size_t length = 0;
    while (string[length]) {
        length++;
    }
    return length;
}

/* Compares bytes. It stops at the first difference, so it does not read past the shorter of two
 * strings. */
static bool same_bytes(const void *left, const void *right, size_t size) {
    for (size_t i = 0; i < size; i++) {
        if (((const char *)left)[i] != ((const char *)right)[i]) {
            return false;
        }
    }
    return true;
}

static char lower_case(char letter) {
    if (letter >= 'A' && letter <= 'Z') {
        return (char)(letter - 'A' + 'a');
    }
    return letter;
}

static bool starts_with(const char *string, const char *prefix) {
    return same_bytes(string, prefix, length_of(prefix));
}

static bool same_string(const char *left, const char *right) {
    return same_bytes(left, right, length_of(right) + 1);
}

static bool ends_with(const char *string, const char *suffix) {
    size_t length = length_of(string);
    size_t suffix_length = length_of(suffix);
    return length >= suffix_length && same_string(string + length - suffix_length, suffix);
}

/* Returns what follows the last `separator`, or the whole string if it has none. */
static const char *after_last(const char *string, char separator) {
    const char *tail = string;
    for (; *string; string++) {
        if (*string == separator) {
            tail = string + 1;
        }
    }
    return tail;
}

/* Skips `count` fields, each with the spaces after it. */
static const char *skip_fields(const char *cursor, int count) {
    while (count-- > 0) {
        while (*cursor && *cursor != ' ') {
            cursor++;
        }
        while (*cursor == ' ') {
            cursor++;
        }
    }
    return cursor;
}

/* Reads digits in base 10 or 16, and leaves the cursor after them. Returns 0 if there are none. */
static uint64_t parse_number(const char **cursor, unsigned base) {
    uint64_t value = 0;
    while (true) {
        char digit = **cursor;
        if (digit >= '0' && digit <= '9') {
            value = value * base + (unsigned)(digit - '0');
        } else if (base == 16 && digit >= 'a' && digit <= 'f') {
            value = value * base + (unsigned)(digit - 'a' + 10);
        } else {
            return value;
        }
        (*cursor)++;
    }
}

/* Ends the text after `length` characters. */
static void text_cut(Text *text, size_t length) {
    text->length = length;
    text->data[length] = 0;
}

static Text text_in(char *buffer, size_t capacity) {
    Text text = {.data = buffer, .capacity = capacity};
    text_cut(&text, 0);
    return text;
}

static void text_add_char(Text *text, char character) {
    if (text->length + 1 == text->capacity) {
        text->overflowed = true;
        return;
    }
    text->data[text->length] = character;
    text_cut(text, text->length + 1);
}

static void text_add(Text *text, const char *string) {
    for (; *string; string++) {
        text_add_char(text, *string);
    }
}

static void text_add_number(Text *text, uint64_t value) {
    if (value >= 10) {
        text_add_number(text, value / 10);
    }
    text_add_char(text, (char)('0' + value % 10));
}

/* Adds a string that is to become part of one file name. An underscore replaces each slash, and a
 * leading dot, which would hide the file. */
static void text_add_name(Text *text, const char *string) {
    for (; *string; string++) {
        bool is_leading_dot = *string == '.' && text->length == 0;
        if (*string == '/' || is_leading_dot) {
            text_add_char(text, '_');
        } else {
            text_add_char(text, *string);
        }
    }
}

/* Adds one more part to a path. */
static void text_add_path(Text *text, const char *name) {
    text_add_char(text, '/');
    text_add(text, name);
}

/* Reads as much of a file as fits into a terminated string. Returns false if it read nothing. */
static bool read_small_file(const char *path, char *buffer, size_t capacity) {
    long size = -1;
    long fd = SYSCALL(openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
    if (fd >= 0) {
        size = SYSCALL(read, fd, buffer, capacity - 1);
        SYSCALL(close, fd);
    }
    buffer[size > 0 ? size : 0] = 0;
    return size > 0;
}
