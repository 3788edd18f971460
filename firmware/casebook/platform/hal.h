/* Drivers in the style of a vendor's library: each peripheral is reached through a handle. */
#ifndef HAL_H
#define HAL_H

#include <stddef.h>

#include "chip.h"

typedef enum {
    PIN_INPUT = 0x4,
    PIN_OUTPUT = 0x3,
    PIN_OPEN_DRAIN = 0x7,
    PIN_ALTERNATE = 0xB,
} pin_mode_t;

typedef struct { usart_t *instance; uint32_t baud, format; } uart_handle_t;
typedef struct { tim_t *instance; uint32_t prescaler, period; } timer_handle_t;

extern uint32_t SystemCoreClock;

void clock_init(void);
void irq_enable(int irq, uint8_t priority);
void pin_init(gpio_t *port, unsigned pin, pin_mode_t mode);
void pin_write(gpio_t *port, unsigned pin, int level);
void uart_init(uart_handle_t *uart);
void uart_transmit(uart_handle_t *uart, const char *data, size_t length);
void timer_init(timer_handle_t *timer);
void timer_start_interrupt(timer_handle_t *timer);
void timer_start_pwm(timer_handle_t *timer, uint32_t pulse);
void watchdog_start(uint32_t timeout_ms);
void watchdog_feed(void);

#endif
