/* Crashes by itself, in the way that -DCRASH names, into a handler that logs and spins. */
#include <stdint.h>

#include "board.h"

#define CCR (*(volatile uint32_t *)0xE000ED14)
#define DIV_0_TRP 0x10
#define SEPARATE __attribute__((noinline))

volatile int32_t result, divisor;
static uint64_t task_stack[64];

void HardFault_Handler(void)
{
    board_print("hard fault\r\n");
    for (;;) {
    }
}

static inline __attribute__((always_inline)) int32_t read_register(uint32_t base)
{
    return *(volatile int32_t *)(base + 4); /* guilty: bus_error, process_stack */
}

SEPARATE void bus_error(void)
{
    result = read_register(0x60000000) + 1;
}

SEPARATE void divide_by_zero(void)
{
    CCR |= DIV_0_TRP;
    result = (result + 100) / divisor; /* guilty: divide_by_zero */
}

SEPARATE void task(void)
{
    bus_error();
    result++;
}

SEPARATE void process_stack(void)
{
    __asm volatile("msr psp, %0\n msr control, %1\n isb" : : "r"(task_stack + 64), "r"(2));
    task();
    for (;;) {
    }
}

int main(void)
{
    board_print("starting\r\n");
    CRASH();
    for (;;) {
    }
}
