/* Waits a moment for an update, and then starts the application that lies behind it. */
#include <string.h>

#include "console.h"
#include "hal.h"

#define APPLICATION 0x08004000

int _write(int file, const char *data, int length);

static timer_handle_t timeout_timer;
static volatile uint32_t boot_ticks, has_timed_out;

void SysTick_Handler(void)
{
    boot_ticks++;
}

void TIM4_IRQHandler(void)
{
    TIM4->SR = ~UIF;
    has_timed_out = 1;
}

static void say(const char *text)
{
    _write(1, text, (int)strlen(text));
}

static void wait_for_update(void)
{
    SYSTICK->LOAD = SystemCoreClock / 1000 - 1;
    SYSTICK->CTRL = 7;
    RCC->APB1ENR |= TIM4EN;
    timeout_timer.instance = TIM4;
    timeout_timer.prescaler = 8000;
    timeout_timer.period = 20;
    timer_init(&timeout_timer);
    irq_enable(TIM4_IRQn, 1);
    timer_start_interrupt(&timeout_timer);
    while (!has_timed_out)
        wait_for_interrupt();
}

static void stop_timer(void)
{
    TIM4->CR1 = 0;
    TIM4->DIER = 0;
    NVIC_ICER[0] = NVIC_ICPR[0] = 1u << TIM4_IRQn;
}

__attribute__((noinline)) static void start_application(void)
{
    const uint32_t *table = (const uint32_t *)APPLICATION;
    void (*entry)(void) = (void (*)(void))table[1];
    disable_interrupts();
    SYSTICK->CTRL = 0;
    stop_timer();
    enable_interrupts();
    __asm volatile("msr msp, %0\n blx %1" : : "r"(table[0]), "r"(entry));
}

int main(void)
{
    console_init();
    say("boot 2.0\r\n");
    wait_for_update();
    say("starting the application\r\n");
    start_application();
}
