/* Stands in for an RTOS: two tasks, preempted by SysTick and switched by PendSV. For ARMv7-M. */
#include "board.h"

#ifndef CURRENT
#define CURRENT pxCurrentTCB
#endif

typedef struct {
    uint32_t *top;
    uint32_t stack[255];
} __attribute__((aligned(8))) Task;

static Task tasks[3];
Task *volatile CURRENT = &tasks[2];
static volatile int is_done;

KEPT void step(void) {
    SPIN(300);
}

KEPT void produce(void) {
    step();
    SPIN(600);
}

KEPT void consume(void) {
    step();
    SPIN(1);
}

KEPT void producer(void) {
    for (int i = 0; i < 500; i++) {
        produce();
    }
    while (!is_done) {
    }
    power_off(0);
}

KEPT void consumer(void) {
    for (int i = 0; i < 700; i++) {
        consume();
    }
    for (is_done = 1;;) {
        __asm__ volatile("wfi");
    }
}

KEPT uint32_t *switch_task(uint32_t *top) {
    CURRENT->top = top;
    CURRENT = &tasks[CURRENT == tasks];
    return CURRENT->top;
}

__attribute__((naked, used)) void PendSV_Handler(void) {
    __asm__("mrs r0, psp\n stmdb r0!, {r4-r11}\n bl switch_task\n"
            "ldmia r0!, {r4-r11}\n msr psp, r0\n mvn lr, #2\n bx lr");
}

KEPT void SysTick_Handler(void) {
    INTERRUPT_CONTROL = 1 << 28;
}

int main(void) {
    void (*const functions[])(void) = {producer, consumer};
    for (int i = 0; i < 2; i++) {
        uint32_t *top = tasks[i].top = tasks[i].stack + 255 - 16;
        top[14] = (uint32_t)functions[i] - 1;
        top[15] = 1 << 24;
    }
    __asm__ volatile("msr psp, %0" : : "r"(tasks[2].stack + 255));
    print("starting\n");
    tick_every(4999);
#ifdef UNPRIVILEGED
    __asm__ volatile("msr control, %0\n isb" : : "r"(1));
#endif
    while (!is_done) {
    }
    return 1;
}
