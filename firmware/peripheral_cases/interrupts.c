/* Interrupts set up wrongly, and styles that only look so. */
#include "stm32f103.h"

enum { VECTORS = 16 + 60, LESS_URGENT = 0x80 };
typedef void (*handler_t)(void);

extern const handler_t vector_table[VECTORS];
static handler_t in_ram[VECTORS] __attribute__((aligned(512)));
static volatile uint32_t ticks, updates;

static void install(int irq, handler_t handler)
{
    for (int i = 0; i < VECTORS; i++)
        in_ram[i] = vector_table[i];
    in_ram[16 + irq] = handler;
    VTOR = (uint32_t)in_ram;
}

static void start_tick(void)
{
    SYST_RVR = 7999;
    SYST_CSR = 7;
}

static void start_timer(void)
{
    RCC->APB1ENR |= TIM2EN;
    TIM2->ARR = 7999;
    TIM2->DIER = UPDATE;
    TIM2->CR1 = CEN;
}

void SysTick_Handler(void) { ticks++; }

static void on_update(void)
{
    TIM2->SR = ~UPDATE;
    updates++;
}

static void serve_timer(handler_t handler)
{
    install(TIM2_IRQ, handler);
    start_timer();
    NVIC_ISER = 1 << TIM2_IRQ;
}

void not_in_nvic(void)
{
    install(TIM2_IRQ, on_update);
    start_timer();
    if (!BUG)
        NVIC_ISER = 1 << TIM2_IRQ;
}

static void on_button(void) { EXTI->PR = 1; }

void button_not_in_nvic(void)
{
    install(EXTI0_IRQ, on_button);
    EXTI->RTSR = EXTI->IMR = 1;
    if (!BUG)
        NVIC_ISER = 1 << EXTI0_IRQ;
}

void left_disabled(void)
{
    DISABLE_INTERRUPTS();
    serve_timer(on_update);
    if (!BUG)
        ENABLE_INTERRUPTS();
}

void below_basepri(void)
{
    NVIC_PRIORITY[TIM2_IRQ] = BUG ? LESS_URGENT : 0;
    SET_BASEPRI(LESS_URGENT);
    serve_timer(on_update);
}

static void delay_in_handler(void)
{
    TIM2->SR = ~UPDATE;
    for (uint32_t start = ticks; ticks - start < 2;) {
    }
}

void waits_for_the_tick(void)
{
    SYSTICK_PRIORITY = BUG ? LESS_URGENT : 0;
    NVIC_PRIORITY[TIM2_IRQ] = LESS_URGENT;
    start_tick();
    serve_timer(delay_in_handler);
    TIM2->PSC = 19;
}

static void forgetful(void) { updates++; }

void flag_left_set(void) { serve_timer(BUG ? forgetful : on_update); }

static void hand_to_second(void) { NVIC_ISPR = 2; delay(); }
static void hand_to_first(void) { NVIC_ISPR = BUG; delay(); }

void handlers_in_turn(void)
{
    SYSTICK_PRIORITY = LESS_URGENT;
    start_tick();
    install(0, hand_to_second);
    in_ram[16 + 1] = hand_to_first;
    NVIC_ISER = 3;
    NVIC_ISPR = 1;
}

void no_handler(void)
{
    if (!BUG)
        install(EXTI0_IRQ, on_button);
    EXTI->RTSR = EXTI->IMR = 1;
    NVIC_ISER = 1 << EXTI0_IRQ;
}

static void boot_tick(void) { updates++; }

/* The handler at 0x20008000 is outside the image, as a bootloader's is. */
void table_of_a_bootloader(void)
{
    *(volatile uint16_t *)0x20008000 = 0x4770; /* bx lr */
    install(-1, BUG ? (handler_t)0x20008001 : boot_tick);
    start_tick();
}

void short_critical_sections(void)
{
    start_tick();
    serve_timer(on_update);
    for (;;) {
        DISABLE_INTERRUPTS();
        delay();
        ENABLE_INTERRUPTS();
        work++;
    }
}

void briefly_off_in_the_nvic(void)
{
    serve_timer(on_update);
    for (;;) {
        NVIC_ICER = 1 << TIM2_IRQ;
        delay();
        NVIC_ISER = 1 << TIM2_IRQ;
        delay();
    }
}

void polled_flag(void)
{
    start_timer();
    for (;;)
        if (TIM2->SR & UPDATE)
            TIM2->SR = ~UPDATE;
}

void woken_by_events(void)
{
    SCR = SEVONPEND;
    install(TIM2_IRQ, on_update);
    start_timer();
}

void woken_while_masked(void)
{
    DISABLE_INTERRUPTS();
    start_timer();
    NVIC_ISER = 1 << TIM2_IRQ;
    for (;;) {
        __asm volatile("wfi");
        TIM2->SR = ~UPDATE;
        NVIC_ICPR = 1 << TIM2_IRQ;
    }
}

void sleeps_between_interrupts(void)
{
    start_tick();
    serve_timer(on_update);
    for (;;) {
        DISABLE_INTERRUPTS();
        __asm volatile("wfi");
        ENABLE_INTERRUPTS();
    }
}

MAIN
