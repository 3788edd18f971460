/* A thermostat: it samples, filters and shows a temperature, and drives a fan by PWM. */
#include <stdio.h>

#include "app.h"
#include "console.h"

#define VERSION "1.4"
#define LED 13
#define FAN_PERCENT 30

static timer_handle_t fan_timer;

static void led_init(void)
{
    RCC->APB2ENR |= IOPCEN;
    pin_init(GPIOC, LED, PIN_OUTPUT);
}

static void fan_init(void)
{
    RCC->APB1ENR |= TIM3EN;
    pin_init(GPIOA, 6, PIN_ALTERNATE);
    fan_timer.instance = TIM3;
    fan_timer.prescaler = SystemCoreClock / 100000;
    fan_timer.period = 100;
    timer_init(&fan_timer);
    timer_start_pwm(&fan_timer, FAN_PERCENT);
}

static void report(const settings_t *settings)
{
    int32_t mean = history_mean();
    printf("%s: %ld.%02ld C\r\n", settings->name, mean / 100, mean % 100);
    GPIOC->ODR ^= 1 << LED;
}

int main(void)
{
    RCC->CSR |= RMVF;
    clock_init();
    console_init();
    tick_init();
    printf("thermostat " VERSION "\r\n");
    led_init();
    display_init();
    delay_ms(5);
    const settings_t *settings = settings_load();
    fan_init();
    sensor_init();
    printf("ready\r\n");

    uint32_t reported_at = tick_now();
    int is_alarmed = 0;
    for (;;) {
        watchdog_feed();
        int32_t temperature = filter_apply(sensor_wait());
        history_add(temperature);
        display_show(temperature);
        if (temperature > settings->setpoint && !is_alarmed) {
            settings->on_alarm(temperature);
            is_alarmed = 1;
        }
        if (tick_now() - reported_at >= settings->report_ms) {
            reported_at = tick_now();
            report(settings);
        }
    }
}
