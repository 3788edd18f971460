/* Clock set-ups. Like vendors' code, they give up waiting for a flag and go on. */
#include "stm32f103.h"

uint32_t SystemCoreClock = 8000000;

static void wait_for(uint32_t flag)
{
    for (int i = 0; i < 100 && !(RCC->CR & flag); i++) {
    }
}

static void run_at_72_mhz(uint32_t wait_states, uint32_t apb1_divider)
{
    RCC->CR |= HSEON;
    wait_for(HSERDY);
    FLASH_ACR |= wait_states;
    RCC->CFGR = PLL_FROM_HSE | PLL_TIMES_9 | apb1_divider;
    RCC->CR |= PLLON;
    wait_for(PLLRDY);
    RCC->CFGR |= SW_PLL;
    USART1->BRR = 72000000 / 115200;
}

void bypassed_crystal(void)
{
    RCC->CR |= BUG ? HSEBYP | HSEON : HSEON;
    wait_for(HSERDY);
}

void pll_without_source(void)
{
    RCC->CR |= BUG ? 0 : HSEON;
    RCC->CFGR = PLL_FROM_HSE;
    RCC->CR |= PLLON;
    wait_for(PLLRDY);
}

void switch_to_stopped_source(void)
{
    RCC->CR |= BUG ? 0 : HSEON;
    RCC->CFGR = SW_HSE;
}

void undivided_bus(void) { run_at_72_mhz(2, BUG ? 0 : APB1_HALVED); }
void slow_flash(void) { run_at_72_mhz(BUG ? 1 : 2, APB1_HALVED); }

void stale_core_clock(void)
{
    run_at_72_mhz(2, APB1_HALVED);
    if (!BUG)
        SystemCoreClock = 72000000;
    SYST_RVR = *(volatile uint32_t *)&SystemCoreClock / 1000;
}

void baud_from_before_the_switch(void)
{
    run_at_72_mhz(2, APB1_HALVED);
    if (BUG)
        USART1->BRR = 8000000 / 115200;
}

MAIN
