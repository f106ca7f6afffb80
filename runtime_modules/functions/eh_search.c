/* Finds the unwind entry (FDE) of a code address, through the sorted table in .eh_frame_hdr. It
 * works on any processor. The Linux Standard Base describes the format, under "Exception Frames".
 *
 * Each read_ function reads at `*cursor`, and moves the cursor past what it has read. */
#include "core/core.h"

typedef int32_t __attribute__((aligned(1), may_alias)) Unaligned32;

/* DW_EH_PE_*. The low bits of an encoding give the format, and the next bits give the base. */
enum {
    POINTER_FORMAT = 0x0f,
    POINTER_ULEB = 0x01,
    POINTER_UDATA2 = 0x02,
    POINTER_UDATA4 = 0x03,
    POINTER_SLEB = 0x09,
    POINTER_SDATA2 = 0x0a,
    POINTER_SDATA4 = 0x0b,
    POINTER_BASE = 0x70,
    POINTER_PC_RELATIVE = 0x10,
    SEARCH_TABLE_ENCODING = 0x3b, /* signed 32 bits, from the start of the header */
};

/* Reads a LEB128 number: seven bits in each byte, lowest first, until a byte whose top bit is
 * clear. */
static uint64_t read_leb(const uint8_t **cursor, bool is_signed) {
    uint64_t value = 0;
    unsigned shift = 0;
    uint8_t byte;
    do {
        byte = *(*cursor)++;
        value |= shift < 64 ? (uint64_t)(byte & 0x7f) << shift : 0;
        shift += 7;
    } while (byte & 0x80);
    if (is_signed && shift < 64 && (byte & 0x40)) {
        value |= UINT64_MAX << shift; /* The last bit that was read is the sign. */
    }
    return value;
}

/* Reads a little-endian number of `size` bytes, at any alignment. */
static uint64_t read_fixed(const uint8_t **cursor, size_t size) {
    uint64_t value = 0;
    for (size_t i = 0; i < size; i++) {
        value |= (uint64_t)*(*cursor)++ << (8 * i);
    }
    return value;
}

/* Reads an address or a size in one of the POINTER_ encodings. */
static uintptr_t read_pointer(const uint8_t **cursor, uint8_t encoding) {
    uintptr_t base = (encoding & POINTER_BASE) == POINTER_PC_RELATIVE ? (uintptr_t)*cursor : 0;
    switch (encoding & POINTER_FORMAT) {
    case POINTER_ULEB:
        return base + read_leb(cursor, false);
    case POINTER_SLEB:
        return base + read_leb(cursor, true);
    case POINTER_UDATA2:
        return base + read_fixed(cursor, 2);
    case POINTER_SDATA2:
        return base + (uintptr_t)(int16_t)read_fixed(cursor, 2);
    case POINTER_UDATA4:
        return base + read_fixed(cursor, 4);
    case POINTER_SDATA4:
        return base + (uintptr_t)(int32_t)read_fixed(cursor, 4);
    default:
        return base + read_fixed(cursor, 8);
    }
}

/* Returns the table in .eh_frame_hdr, or null with a `count` of 0. It has two numbers for each
 * function: its start and its unwind entry, both as distances from the header. */
static const Unaligned32 *search_table(const uint8_t *header, size_t *count) {
    *count = 0;
    /* The header starts with its version, and the encodings of the three things that follow: the
     * address of .eh_frame, the count and the table. */
    if (!header || header[0] != 1 || header[3] != SEARCH_TABLE_ENCODING) {
        return NULL;
    }
    const uint8_t *cursor = header + 4;
    read_pointer(&cursor, header[1]);
    *count = read_pointer(&cursor, header[2]);
    return (const Unaligned32 *)cursor;
}

/* Returns the unwind entry of the last function that starts at or before `pc`, or null. */
static const uint8_t *find_entry(const uint8_t *header, uintptr_t pc) {
    size_t low = 0, high;
    const Unaligned32 *pairs = search_table(header, &high);
    while (low < high) {
        size_t middle = (low + high) / 2;
        if ((uintptr_t)(header + pairs[2 * middle]) <= pc) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low ? header + pairs[2 * low - 1] : NULL;
}
