/* firmhand's demo: a sensor logger for the STM32F103, with a bug that crashes it. */
#include "sensor.h"
#include "stm32f103.h"
#include "uart.h"

#define POLL_INTERVAL_MS 50

volatile uint32_t uptime_ms;
uint32_t levels[SENSOR_CHANNELS];

void SysTick_Handler(void)
{
    uptime_ms++;
}

void HardFault_Handler(void)
{
    uart_print("hard fault\r\n");
    for (;;) {
    }
}

static void sleep_ms(uint32_t duration_ms)
{
    uint32_t start_ms = uptime_ms;
    while (uptime_ms - start_ms < duration_ms)
        __asm volatile("wfi");
}

void poll_sensors(void)
{
    for (uint32_t channel = 0; channel < SENSOR_CHANNELS; channel++) {
        sleep_ms(POLL_INTERVAL_MS);
        uart_print("polling channel ");
        uart_print_number(channel);
        uart_print("\r\n");
        levels[channel] = sensor_sample(channel);
    }
}

int main(void)
{
    SYSTICK->LOAD = CORE_CLOCK_HZ / 1000 - 1;
    SYSTICK->VAL = 0;
    SYSTICK->CTRL = SYSTICK_ENABLE | SYSTICK_TICKINT | SYSTICK_CORE_CLOCK;
    uart_init(115200);
    uart_print("sensor logger 1.0\r\n");
    for (;;)
        poll_sensors();
}
