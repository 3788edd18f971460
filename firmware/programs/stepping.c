/* Something of everything that trips up a debugger. The tests find lines by their @marks. */
#include <stdint.h>

#include "board.h"

#define SYSTICK ((volatile uint32_t *)0xE000E010)
#define AIRCR (*(volatile uint32_t *)0xE000ED0C)
#define SEPARATE __attribute__((noinline, noclone))

enum command { NOTHING, CRASH, REBOOT, TRAP };
struct settings {
    uint8_t mode;
    uint8_t level;
    uint16_t limit;
    uint32_t gains[2];
};

volatile uint32_t ticks, sink, rounds;
volatile enum command command;
volatile struct settings settings = {1, 2, 300, {4, 5}};

void SysTick_Handler(void)
{
    ticks++;
}

#ifdef PADDING
__attribute__((used, section(".text.padding"))) SEPARATE void padding(void)
{
    sink = sink * 3 + rounds;
}
#endif

SEPARATE int twice(int number)
{
    int doubled = number * 2; /* @twice */
    sink = (uint32_t)doubled;
    return doubled;
}

SEPARATE int factorial(int n)
{
    if (n < 2) /* @factorial */
        return 1;
    int rest = factorial(n - 1); /* @recurse */
    sink = (uint32_t)rest;       /* @recursed */
    return rest * n;
}

static inline __attribute__((always_inline)) void bump(void)
{
    sink += 7; /* @bump */
    sink ^= 1;
}

SEPARATE void long_call(void)
{
    for (uint32_t i = 0; i < 20000; i++)
        sink = i;
}

SEPARATE __attribute__((section(".ramfunc"), long_call)) void in_ram(void)
{
    sink = 99; /* @in_ram */
}

SEPARATE void retune(void)
{
    settings.level = settings.level + 1; /* @retune */
    sink = 0;
    sink = 1;
}

SEPARATE void obey(void)
{
    enum command now = command; /* @obey */
    command = NOTHING;
    if (now == CRASH)
        sink = *(volatile uint32_t *)0x60000000; /* @crash */
    if (now == REBOOT)
        AIRCR = 0x05FA0004;
    if (now == TRAP)
        __asm volatile("bkpt 7");
}

SEPARATE void one_round(void)
{
    sink = (uint32_t)twice((int)rounds); /* @first */
    long_call();                         /* @long */
    bump();                              /* @inlined */

    uint32_t start = ticks;              /* @start */
    while (ticks - start < 3) {}         /* @wait */
    sink = (uint32_t)factorial(4);       /* @call_factorial */
    retune();                            /* @call_retune */
    in_ram();
    obey();
    rounds++;                            /* @last */
}

int main(void)
{
#ifdef PADDING
    padding();
#endif
    SYSTICK[1] = 7999;
    SYSTICK[0] = 7;
    board_print("started\r\n");
    for (;;)
        one_round(); /* @call_round */
}
