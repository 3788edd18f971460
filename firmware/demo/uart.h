#ifndef UART_H
#define UART_H

#include <stdint.h>

void uart_init(uint32_t baud);
void uart_print(const char *text);
void uart_print_number(uint32_t number);

#endif
