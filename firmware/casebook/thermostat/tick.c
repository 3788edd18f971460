#include "app.h"

static volatile uint32_t milliseconds;

void SysTick_Handler(void)
{
    milliseconds++;
}

void tick_init(void)
{
    SYSTICK->LOAD = SystemCoreClock / 1000 - 1;
    SCB->SHP[11] = 0xF0;
    SYSTICK->CTRL = 7;
}

uint32_t tick_now(void)
{
    return milliseconds;
}

void delay_ms(uint32_t duration)
{
    uint32_t start = tick_now();
    while (tick_now() - start < duration) {
    }
}
