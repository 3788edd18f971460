#include "hal.h"

uint32_t SystemCoreClock = 8000000;

void clock_init(void)
{
    RCC->CR |= HSEON;
    while (!(RCC->CR & HSERDY)) {
    }
    FLASH_ACR |= 2;
    RCC->CFGR = PLLSRC_HSE | PLLMUL_9 | PPRE1_DIV2;
    RCC->CR |= PLLON;
    while (!(RCC->CR & PLLRDY)) {
    }
    RCC->CFGR |= SW_PLL;
    while ((RCC->CFGR & SWS_MASK) != SWS_PLL) {
    }
    SystemCoreClock = 72000000;
}

void irq_enable(int irq, uint8_t priority)
{
    NVIC_IP[irq] = (uint8_t)(priority << 4);
    NVIC_ISER[irq / 32] = 1u << irq % 32;
}

void pin_init(gpio_t *port, unsigned pin, pin_mode_t mode)
{
    reg_t *control = pin < 8 ? &port->CRL : &port->CRH;
    unsigned shift = 4 * (pin % 8);
    *control = (*control & ~(0xFu << shift)) | (uint32_t)mode << shift;
}

void pin_write(gpio_t *port, unsigned pin, int level)
{
    port->BSRR = 1u << (level ? pin : pin + 16);
}

void uart_init(uart_handle_t *uart)
{
    uart->instance->BRR = SystemCoreClock / uart->baud;
    uart->instance->CR1 = UE | TE | RE | uart->format;
}

void uart_transmit(uart_handle_t *uart, const char *data, size_t length)
{
    while (length--) {
        while (!(uart->instance->SR & TXE)) {
        }
        uart->instance->DR = (uint8_t)*data++;
    }
}

void timer_init(timer_handle_t *timer)
{
    timer->instance->PSC = timer->prescaler - 1;
    timer->instance->ARR = timer->period - 1;
    timer->instance->EGR = UG;
    timer->instance->SR = 0;
}

void timer_start_interrupt(timer_handle_t *timer)
{
    timer->instance->DIER |= UIE;
    timer->instance->CR1 |= CEN;
}

void timer_start_pwm(timer_handle_t *timer, uint32_t pulse)
{
    timer->instance->CCR1 = pulse;
    timer->instance->CCMR1 = OC1_PWM1;
    timer->instance->CCER = CC1E;
    timer->instance->CR1 |= CEN;
}

void watchdog_start(uint32_t timeout_ms)
{
    IWDG->KR = 0x5555;
    IWDG->PR = 3;
    IWDG->RLR = timeout_ms * 40 / 32;
    IWDG->KR = 0xCCCC;
    watchdog_feed();
}

void watchdog_feed(void)
{
    IWDG->KR = 0xAAAA;
}
