/* The board's way to its log: semihosting, or one of the program's own output functions. */
#include "cortex_m.h"

enum { LOG_AUTO, LOG_MEMORY, LOG_SEMIHOSTING, LOG_WRITE, LOG_PUTS, LOG_PUTC };
enum { SYS_WRITE0 = 0x04, SYS_EXIT = 0x18, SYS_EXIT_EXTENDED = 0x20, STANDARD_OUTPUT = 1 };

/* Weak, so that they draw nothing out of a library. */
#ifdef INSTRUMENT_OWN_OUTPUT
int own_write(int file, const char *text, int size) __asm__(INSTRUMENT_OWN_OUTPUT) WEAK;
static uint32_t own_output(void) {
    return (uint32_t)own_write;
}
#else
int own_write(int file, const char *text, int size) __asm__("_write") WEAK;
void __io_putchar(int) WEAK, _putchar(int) WEAK, putchar_(int) WEAK;
static uint32_t own_output(void) {
    return own_write      ? (uint32_t)own_write
           : __io_putchar ? (uint32_t)__io_putchar
           : _putchar     ? (uint32_t)_putchar
                          : (uint32_t)putchar_;
}
#endif

static uint32_t channel;

/* An output that the program has never used may hang or fault, so it waits for the last chance. */
static uint32_t channel_choose(bool is_last_chance) {
    if (INSTRUMENT_LOG != LOG_AUTO) {
        return INSTRUMENT_LOG < LOG_WRITE || own_output() ? INSTRUMENT_LOG : LOG_MEMORY;
    }
    if (state.has_semihosting && !state.has_written) {
        return LOG_SEMIHOSTING;
    }
    if (own_output() && (state.has_written || is_last_chance)) {
        return own_write ? LOG_WRITE : LOG_PUTC;
    }
    return LOG_MEMORY;
}

static uint32_t crc_add(uint32_t crc, uint8_t byte) {
    return crc_of_byte((uint8_t)(crc ^ byte)) ^ crc >> 8;
}

static void line_print(char *text, char *end) {
    *end++ = '\n';
    *end = 0;
    if (channel == LOG_SEMIHOSTING) {
        register uint32_t operation __asm__("r0") = SYS_WRITE0;
        register const char *argument __asm__("r1") = text;
        __asm__ volatile("bkpt 0xab" : "+r"(operation) : "r"(argument) : "memory");
    } else if (channel == LOG_WRITE) {
        for (int done = 1; text < end && done > 0; text += done) {
            done = own_write(STANDARD_OUTPUT, text, (int)(end - text));
        }
    } else if (INSTRUMENT_LOG == LOG_PUTS) {
        ((void (*)(const char *))own_output())(text);
    } else {
        while (text < end) {
            ((void (*)(int))own_output())(*text++);
        }
    }
}

/* A hook runs while floats are being returned, and the program's output may use their registers.
 * The instructions are numbers, because this is compiled without an FPU. */
__attribute__((naked, noinline)) static void call_keeping_floats(void (*function)(void)) {
    __asm__(".syntax unified\n"
            "push {r4, lr}\n"
            ".inst.w 0xeef14a10\n" /* vmrs r4, fpscr */
            ".inst.w 0xed2d0a10\n" /* vpush {s0-s15} */
            "blx r0\n"
            ".inst.w 0xecbd0a10\n" /* vpop {s0-s15} */
            ".inst.w 0xeee14a10\n" /* vmsr fpscr, r4 */
            "pop {r4, pc}");
}

static void sender_set(Node *sender) {
    uint32_t mask = mask_interrupts();
    Node *lane = hook_begin();
    state.sender = sender;
    if (lane) {
        hook_end(lane);
    }
    restore_interrupts(mask);
}

/* Interrupts go on, and are recorded. What the sender's own lane calls meanwhile is not. */
static bool output_run(void (*print)(void), bool is_last_chance) {
    uint32_t mask = mask_interrupts(), chosen = channel_choose(is_last_chance);
    Node *lane = hook_begin();
    bool may_send = lane && !state.sender && chosen != LOG_MEMORY;
    if (may_send) {
        state.sender = lane;
        channel = chosen;
    }
    if (lane) {
        hook_end(lane);
    }
    restore_interrupts(mask);
    if (may_send) {
        read_control() & CONTROL_FPU_IN_USE ? call_keeping_floats(print) : print();
        sender_set(NULL);
    }
    return may_send;
}
