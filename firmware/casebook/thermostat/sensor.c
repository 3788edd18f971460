/* Takes a sample every 20 ms, from TIM2's interrupt. */
#include "app.h"

#define WINDOW 8

static timer_handle_t sample_timer;
static volatile int sample_ready;
int32_t window[WINDOW];
int32_t calibration_offset;
static unsigned next_slot;

static int32_t convert(void)
{
    return 2100 + (int32_t)(tick_now() / 20 % 7);
}

void TIM2_IRQHandler(void)
{
    TIM2->SR = ~UIF;
    window[next_slot] = convert();
    if (++next_slot >= WINDOW)
        next_slot = 0;
    sample_ready = 1;
}

void sensor_init(void)
{
    RCC->APB1ENR |= TIM2EN;
    sample_timer.instance = TIM2;
    sample_timer.prescaler = 7200;
    sample_timer.period = 200;
    timer_init(&sample_timer);
    irq_enable(TIM2_IRQn, 2);
    timer_start_interrupt(&sample_timer);
}

int32_t sensor_wait(void)
{
    while (!sample_ready)
        wait_for_interrupt();
    sample_ready = 0;
    return window[(next_slot + WINDOW - 1) % WINDOW] + calibration_offset;
}
