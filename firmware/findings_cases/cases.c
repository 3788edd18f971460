/* One case for each -DCASE=name. -DBUG=1 builds it with its bug, and -DBUG=0 is the fixed twin. */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "board.h"

#define REGISTER(address) (*(volatile uint32_t *)(address))
#define RCC_CR REGISTER(0x40021000)
#define RCC_CFGR REGISTER(0x40021004)
#define RCC_APB1ENR REGISTER(0x4002101C)
#define USART2 0x40004400
#define IWDG_KR REGISTER(0x40003000)
#define IWDG_RLR REGISTER(0x40003008)
#define SYSTICK ((volatile uint32_t *)0xE000E010)
#define AIRCR REGISTER(0xE000ED0C)
#define HSEON (1u << 16)
#define HSERDY (1u << 17)
#define PLLON (1u << 24)
#define PLLRDY (1u << 25)
#define PLL_FROM_HSE (1u << 16)
#define SEPARATE __attribute__((noinline))

extern char _sdata[], _edata[], _ebss[], _estack[];
volatile uint32_t ticks, sink;
volatile uint32_t gain = 0x01020304, offset = 0x11121314, period = 1000, retries = 3;
volatile uint8_t a = 1, b = 2, c = 3, d = 4, e = 5, f = 6, g = 7, h = 8;
char *volatile name, *volatile other;

void SysTick_Handler(void) { ticks++; }

static void start_tick(void)
{
    SYSTICK[1] = 7999;
    SYSTICK[0] = 7;
}

SEPARATE void delay(uint32_t duration)
{
    uint32_t start = ticks;
    while (ticks - start < duration) { /* @delay */
    }
}

/* As a vendor's library has it: the flag is an argument. */
SEPARATE int flag_is_set(volatile uint32_t *status, uint32_t flag)
{
    return (*status & flag) != 0 ? 1 : 0;
}

SEPARATE void pll_without_source(void)
{
    if (!BUG) {
        RCC_CR |= HSEON;
        while (!(RCC_CR & HSERDY)) {
        }
    }
    RCC_CFGR |= PLL_FROM_HSE;
    RCC_CR |= PLLON;
    while (!(RCC_CR & PLLRDY)) { /* @pll */
    }
}

SEPARATE void uart_without_clock(void)
{
    if (!BUG)
        RCC_APB1ENR |= 1u << 17;
    while (!flag_is_set(&REGISTER(USART2), 1u << 7)) { /* @txe */
    }
    RCC_APB1ENR &= ~(1u << 17);
}

SEPARATE void delay_without_tick(void)
{
    if (!BUG)
        start_tick();
    for (;;)
        delay(100000);
}

SEPARATE void unfed_watchdog(void)
{
    start_tick();
    IWDG_KR = 0x5555;
    IWDG_RLR = 3000;
    IWDG_KR = 0xCCCC;
    for (;;) {
        delay(10);
        if (!BUG)
            IWDG_KR = 0xAAAA;
    }
}

SEPARATE void resets_itself(void)
{
    start_tick();
    delay(100);
    if (BUG)
        AIRCR = 0x05FA0004;
}

SEPARATE void descend(const char *floor)
{
    volatile char buffer[24];
    buffer[0] = 1;
    if ((const char *)buffer > floor)
        descend(floor);
    sink = buffer[0];
}

SEPARATE void deep_stack(void)
{
    descend(BUG ? _ebss + 160 : _estack - 4096);
}

SEPARATE void heap_overrun(void)
{
    static const char text[] = "a name that is longer than it should be";
    volatile size_t length = BUG ? sizeof text : 16;
    name = malloc(16);
    other = malloc(32);
    free(malloc(8));
    memcpy(name, text, length);
}

void *_sbrk(ptrdiff_t increment);

/* Three things that only look like bugs. */
SEPARATE void unusual_but_right(void)
{
    volatile uint8_t pattern[128];
    for (unsigned i = 0; i < sizeof pattern; i++)
        pattern[i] = 0x55;
    name = malloc(20);
    _sbrk(256);
    other = malloc(40);
    gain = offset = period = retries = 0;
}

/* What start-up code without its copy loop leaves behind. */
SEPARATE void data_not_copied(void)
{
    if (BUG)
        memset(_sdata, 0, (size_t)(_edata - _sdata));
    sink = (uint32_t)(a + b + c + d + e + f + g + h);
    retries--;
    retries++;
    period += gain + offset == 0 ? 0 : 5;
}

int main(void)
{
    board_print("started\r\n");
    CASE();
    board_print("done\r\n");
    for (;;)
        __asm volatile("wfi");
}
