/* The hooks. assembler.py puts GCC's calls into each function, and Clang makes its own. */
#include "cortex_m.h"

#define FOR_ASSEMBLY __attribute__((used, noinline)) static

FOR_ASSEMBLY void on_entry(uint32_t function, uint32_t stack) {
    uint32_t mask = mask_interrupts();
    Node *lane = hook_begin();
    if (!lane) {
        restore_interrupts(mask);
        return;
    }
    if (!is_muted(lane)) {
        if (lane->address == SYSTICK_EXCEPTION && !lane->top) {
            charge(node_at(lane->preempted), clock_missed_before(function));
        }
        open_call(lane, function, stack);
        state.is_final = false;
        if (function == own_output()) { /* which a full buffer may have no node for */
            state.output_stack = stack;
        }
    }
    hook_end(lane);
    restore_interrupts(mask);
    if (function == (uint32_t)_exit) {
        program_end(lane);
    }
}

/* `function` is 0 unless the stack may have grown since its entry, as by alloca. */
FOR_ASSEMBLY void on_exit(uint32_t function, uint32_t stack) {
    uint32_t mask = mask_interrupts(), closed = 0;
    Node *lane = hook_begin();
    if (!lane) {
        restore_interrupts(mask);
        return;
    }
    if (!is_muted(lane)) {
        if (function && !state.lacked_frames && lane->top && lane->top->stack > stack &&
            lane->top->node->address == function) {
            stack = lane->top->stack;
        }
        closed = close_calls(lane, stack);
        if (!closed && lane->address == UNKNOWN_TASK && !state.lacked_frames) {
            state.doubts |= TASKS_MIXED;
        }
        if (stack == state.output_stack) {
            state.output_stack = 0;
            if (!state.has_written) {
                state.has_written = true;
                state.had_systick = systick_runs();
            }
            closed = own_output();
        }
        if (lane->address == MAIN_LANE && stack > state.highest_stack) {
            state.highest_stack = stack;
        }
    }
    hook_end(lane);
    restore_interrupts(mask);
    if (closed && (state.is_due || state.has_ended || closed == (uint32_t)main)) {
        snapshot_consider(lane, closed, stack, mask);
    }
}

enum { STOP_PARKED, STOP_EXITING, STOP_SEMIHOSTING };

FOR_ASSEMBLY void on_stop(uint32_t r0, uint32_t why) {
    uint32_t mask = mask_interrupts();
    Node *lane = hook_begin();
    if (lane) {
        hook_end(lane);
    }
    restore_interrupts(mask);
    if (!lane || lane == state.sender) {
        return;
    }
    state.has_semihosting |= why == STOP_SEMIHOSTING;
    if (why == STOP_PARKED) {
        program_park(mask);
    } else if (why == STOP_EXITING || r0 == SYS_EXIT || r0 == SYS_EXIT_EXTENDED) {
        program_end(lane);
    }
}

/* All are called with one word pushed, and keep every register. Eight words keep the alignment. */
/* clang-format off */
#define HOOK(name) ".global " #name "\n .type " #name ", %function\n .thumb_func\n" #name ":\n" \
                   "push {r0-r6}\n mov r4, ip\n mov r5, lr\n"
#define END(name) "mov ip, r4\n pop {r0-r6}\n pop {pc}\n .size " #name ", . - " #name "\n"
/* The pushed word goes back into lr, and the return address takes its place. */
#define RESTORE_LR "ldr r0, [sp, #28]\n mov lr, r0\n str r5, [sp, #28]\n"
#define STOP(name, why) HOOK(name) "mrs r6, apsr\n movs r1, #" #why "\n bl on_stop\n" \
                        RESTORE_LR "msr apsr_nzcvq, r6\n" END(name)

__asm__(".pushsection .text\n .syntax unified\n .thumb\n .balign 2\n"
        /* It returns to 6 bytes into the function, and skips a hash of the name there. */
        HOOK(__instrument_entry)
        "subs r0, r5, #6\n add r1, sp, #32\n bl on_entry\n adds r5, #2\n"
        RESTORE_LR END(__instrument_entry)
        /* Before a tail call. */
        HOOK(__instrument_exit)
        "movs r0, #0\n add r1, sp, #32\n bl on_exit\n"
        RESTORE_LR END(__instrument_exit)
        /* In place of `pop {pc}`. */
        HOOK(__instrument_return)
        "movs r0, #0\n add r1, sp, #32\n bl on_exit\n"
        END(__instrument_return)
        STOP(__instrument_parked, 0)
        STOP(__instrument_exiting, 1)
        STOP(__instrument_semihosting, 2)
        ".popsection");
/* clang-format on */

#if INSTRUMENT_FOR_CLANG
__attribute__((noinline)) void __cyg_profile_func_enter(void *function, void *caller) {
    on_entry((uint32_t)function, (uint32_t)__builtin_dwarf_cfa());
}

__attribute__((noinline)) void __cyg_profile_func_exit(void *function, void *caller) {
    on_exit((uint32_t)function, (uint32_t)__builtin_dwarf_cfa());
}

__attribute__((noinline)) static void trial_function(void) {
    __cyg_profile_func_enter(trial_function, NULL);
    __cyg_profile_func_exit(trial_function, NULL);
    __asm__ volatile(""); /* no tail call */
}
#else
__attribute__((naked, noinline)) static void trial_function(void) {
    __asm__("push {lr}\n bl __instrument_entry\n .short 0\n push {lr}\n bl __instrument_return");
}
#endif

/* Wakes a dormant build. */
void instrument_start(void) {
    state.is_woken = MAGIC;
}

#if INSTRUMENT_ETDUMP
bool instrument_is_recording(void) {
    instrument_ticks();
    return state.magic == MAGIC;
}

uint64_t instrument_ticks(void) {
    uint32_t mask = mask_interrupts();
    Node *lane = hook_begin();
    uint64_t ticks = state.ticks;
    if (lane) {
        hook_end(lane);
    }
    restore_interrupts(mask);
    return ticks;
}
#endif
