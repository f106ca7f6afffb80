/* Adds an ELF note that tells our tools that a binary has the runtime, and how that was built. The
 * note holds JSON, and survives stripping. releases.c has its owner and its type. */
#include "core.h"

/* Each field of a note is padded to a multiple of four bytes. */
#define NOTE_FIELD_SIZE(string) ((sizeof(string) + 3) / 4 * 4)

__attribute__((used, section(".note.instrument"), aligned(4))) static const struct {
    Elf64_Nhdr header;
    char owner[NOTE_FIELD_SIZE(NOTE_OWNER)];
    char json[NOTE_FIELD_SIZE(INSTRUMENT_NOTE)];
} runtime_note = {
    {sizeof(NOTE_OWNER), sizeof(INSTRUMENT_NOTE), NOTE_TYPE_RUNTIME},
    NOTE_OWNER,
    INSTRUMENT_NOTE,
};
