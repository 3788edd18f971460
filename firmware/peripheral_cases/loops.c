/* Loops that should have an end, and loops that only look so. */
#include "stm32f103.h"

#define SEPARATE __attribute__((noinline))

enum { VECTORS = 16 + 60 };
typedef void (*handler_t)(void);

extern const handler_t vector_table[VECTORS];
static handler_t in_ram[VECTORS] __attribute__((aligned(512)));
volatile uint8_t table[256];
volatile uint32_t sensor_id, is_settled;
#if BUG
int is_done;
#else
volatile int is_done;
#endif

void SysTick_Handler(void) { is_done = 1; }

SEPARATE void waits_for_a_flag(void)
{
    SYST_RVR = 7999;
    SYST_CSR = 7;
    while (!is_done) {
    }
    work++;
}

SEPARATE void counts_down(void)
{
#if BUG
    for (unsigned at = 255; at >= 0; at--)
        table[at & 0xFF] = 0;
#else
    for (int at = 255; at >= 0; at--)
        table[at] = 0;
#endif
}

SEPARATE void checks_a_sensor(void)
{
    sensor_id = BUG ? 0xFF : 0x58;
    if (sensor_id != 0x58)
        for (;;) {
        }
    work++;
}

static inline void scan(void)
{
    for (int row = 0; row < 3; row++)
        table[row] = (uint8_t)work;
}

SEPARATE void superloop(void)
{
    while (1)
        scan();
}

SEPARATE void loop_closed_below(void)
{
    do {
        for (int row = 0; row < 40; row++)
            table[row] = (uint8_t)work;
    } while (1);
}

SEPARATE void idles_after_a_wait(void)
{
    while (sensor_id != 0);
    for (;;);
}

SEPARATE void sleeps_for_good(void)
{
    if (sensor_id == 0)
        for (;;)
            __asm volatile("wfi");
    work++;
}

static void on_timeout(void)
{
    TIM2->SR = ~UPDATE;
    is_settled = 1;
}

static void on_button(void)
{
    EXTI->PR = 1;
    TIM2->CR1 = CEN;
}

/* The timer is stopped until the button's handler starts it. With the bug, there is no button. */
SEPARATE void debounces(void)
{
    for (int i = 0; i < VECTORS; i++)
        in_ram[i] = vector_table[i];
    in_ram[16 + TIM2_IRQ] = on_timeout;
    in_ram[16 + EXTI0_IRQ] = on_button;
    VTOR = (uint32_t)in_ram;
    RCC->APB1ENR |= TIM2EN;
    TIM2->DIER = UPDATE;
    NVIC_ISER = 1 << TIM2_IRQ | !BUG << EXTI0_IRQ;
    while (!is_settled)
        __asm volatile("wfi");
}

MAIN
