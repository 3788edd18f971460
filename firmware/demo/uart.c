#include "uart.h"

#include "stm32f103.h"

enum { PA9_MODE_MASK = 0xF0, PA9_ALTERNATE_PUSH_PULL = 0xB0 };

void uart_init(uint32_t baud)
{
    RCC->APB2ENR |= RCC_IOPAEN | RCC_USART1EN;
    GPIOA->CRH = (GPIOA->CRH & ~PA9_MODE_MASK) | PA9_ALTERNATE_PUSH_PULL;
    USART1->BRR = CORE_CLOCK_HZ / baud;
    USART1->CR1 = USART_UE | USART_TE;
}

static void uart_put(char c)
{
    while (!(USART1->SR & USART_TXE)) {
    }
    USART1->DR = (uint8_t)c;
}

void uart_print(const char *text)
{
    while (*text)
        uart_put(*text++);
}

void uart_print_number(uint32_t number)
{
    if (number >= 10)
        uart_print_number(number / 10);
    uart_put('0' + number % 10);
}
