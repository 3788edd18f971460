/* printf on USART1. */
#include "console.h"

#include "hal.h"

static uart_handle_t console;

void console_init(void)
{
    RCC->APB2ENR |= IOPAEN;
    RCC->APB2ENR |= USART1EN;
    pin_init(GPIOA, 9, PIN_ALTERNATE);
    console.instance = USART1;
    console.baud = 115200;
    uart_init(&console);
}

int _write(int file, const char *data, int length)
{
    uart_transmit(&console, data, (size_t)length);
    return length;
}

int _read(int file, char *data, int length)
{
    return 0;
}
