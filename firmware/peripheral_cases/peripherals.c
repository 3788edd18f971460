/* Peripherals set up wrongly, and styles that only look so. USART1 is running already. */
#include "stm32f103.h"

/* Weak, so that the compiler neither inlines them nor specialises them for their arguments. */
#define CALLED __attribute__((weak))

static void set_up_usart2(uint32_t control)
{
    SET_MODE(GPIOA->CRL, 2, ALTERNATE_OUTPUT);
    USART2->BRR = 8000000 / 9600;
    USART2->CR1 = control;
}

void blink_without_clock(void)
{
    if (!BUG)
        RCC->APB2ENR |= IOPCEN;
    SET_MODE(GPIOC->CRH, 13, PLAIN_OUTPUT);
    for (;;) {
        GPIOC->ODR ^= 1 << 13;
        delay();
    }
}

void uart_without_clock(void)
{
    RCC->APB1ENR |= BUG ? USART3EN : USART2EN;
    set_up_usart2(UE | TE);
    while (!(USART2->SR & TXE)) {
    }
    USART2->DR = 'x';
}

/* In the style of ST's older library, which takes the bit and the peripheral as arguments. */
CALLED void clock_command(uint32_t bits, int on)
{
    if (on)
        RCC->APB1ENR |= bits;
    else
        RCC->APB1ENR &= ~bits;
}

CALLED void timer_start(tim_t *timer)
{
    timer->PSC = 7;
    timer->CR1 |= CEN;
}

void library_with_wrong_bit(void)
{
    clock_command(BUG ? TIM2EN : TIM3EN, 1);
    timer_start(TIM3);
}

/* In the style of ST's HAL, which keeps the peripheral in a handle and knows every instance. */
struct { usart_t *instance; uint32_t bus; } handle;

CALLED void uart_init(void)
{
    handle.bus = handle.instance == USART1 ? 2 : handle.instance == USART3 ? 3 : 1;
    handle.instance->BRR = 8000000 / 9600;
    handle.instance->CR1 = UE | TE | RE;
}

void handle_without_clock(void)
{
    if (!BUG)
        RCC->APB1ENR |= USART2EN;
    SET_MODE(GPIOA->CRL, 2, ALTERNATE_OUTPUT);
    handle.instance = USART2;
    uart_init();
}

void reset_not_released(void)
{
    RCC->APB1ENR |= TIM3EN;
    RCC->APB1RSTR |= TIM3EN;
    if (!BUG)
        RCC->APB1RSTR &= ~TIM3EN;
    timer_start(TIM3);
}

void uart_not_enabled(void)
{
    RCC->APB1ENR |= USART2EN;
    set_up_usart2(BUG ? TE : UE | TE);
}

void transmitter_not_enabled(void)
{
    RCC->APB1ENR |= USART2EN;
    set_up_usart2(BUG ? UE | RE : UE | RE | TE);
    USART2->DR = 'x';
}

void timer_not_started(void)
{
    RCC->APB1ENR |= TIM3EN;
    TIM3->PSC = 7;
    if (!BUG)
        TIM3->CR1 |= CEN;
}

void pin_as_plain_output(void) { SET_MODE(GPIOA->CRH, 9, BUG ? PLAIN_OUTPUT : ALTERNATE_OUTPUT); }

void remapped_away(void)
{
    RCC->APB2ENR |= AFIOEN | IOPBEN;
    AFIO_MAPR |= 1 << 2;
    if (!BUG)
        SET_MODE(GPIOB->CRL, 6, ALTERNATE_OUTPUT);
}

void port_without_clock(void)
{
    RCC->APB1ENR |= USART3EN;
    if (!BUG) {
        RCC->APB2ENR |= IOPBEN;
        SET_MODE(GPIOB->CRH, 10, ALTERNATE_OUTPUT);
    }
    USART3->BRR = 8000000 / 9600;
    USART3->CR1 = UE | TE;
    USART3->DR = 'x';
}

void odd_baud(void)
{
    RCC->APB1ENR |= USART2EN;
    set_up_usart2(UE | TE);
    USART2->BRR = (BUG ? 36000000 : 8000000) / 9600;
}

void slow_reader(void)
{
    for (;;) {
        board_getc();
        for (int i = 0; BUG && i < 1000000; i++)
            delay();
    }
}

void gated_to_save_power(void)
{
    RCC->APB1ENR |= TIM3EN | USART3EN;
    RCC->APB2ENR |= IOPBEN;
    timer_start(TIM3);
    SET_MODE(GPIOB->CRH, 10, ALTERNATE_OUTPUT);
    USART3->BRR = 8000000 / 9600;
    USART3->CR1 = UE | TE;
    USART3->DR = 'x';
    RCC->APB2ENR &= ~IOPBEN;
    RCC->APB1ENR &= ~TIM3EN;
}

void started_on_command(void)
{
    RCC->APB1ENR |= TIM2EN;
    TIM2->PSC = 7;
    while (board_getc() < 0) {
    }
    TIM2->CR1 |= CEN;
    clock_command(TIM3EN, 1);
    timer_start(TIM3);
}

/* In the style of libopencm3, which computes the gate's address. */
CALLED void clock_enable(uint32_t gate) { REGISTER(0x40021000 + (gate >> 5)) |= 1 << (gate & 31); }

void gates_by_number(void)
{
    clock_enable(0x1C << 5 | 0);
    timer_start(TIM2);
    while (board_getc() < 0) {
    }
    clock_enable(0x1C << 5 | 1);
    timer_start(TIM3);
}

/* Drivers enable the channel's interrupt even where nobody wants it. */
void circular_dma(void)
{
    RCC->AHBENR |= DMA1EN;
    DMA1_CCR5 = 0xA3;
    USART1->CR3 = DMAR;
}

void receives_only(void)
{
    RCC->APB1ENR |= USART2EN;
    USART2->BRR = 8000000 / 9600;
    USART2->CR1 = UE | TE | RE;
    for (;;)
        if (USART2->SR & RXNE)
            work = USART2->DR;
}

/* Drivers have a branch for every instance, and compilers merge those that end alike. */
tim_t *volatile chosen;

CALLED void timer_clock_on(void)
{
    tim_t *timer = chosen;
    if (timer == TIM2)
        RCC->APB1ENR |= TIM2EN;
    else if (timer == TIM3)
        RCC->APB1ENR |= TIM3EN;
}

CALLED void acknowledge(void)
{
    if (handle.instance == USART3)
        USART3->SR = ~RXNE;
}

void drivers_for_all_instances(void)
{
    acknowledge();
    while (board_getc() < 0) {
    }
    timer_clock_on();
    timer_start(TIM2);
    timer_start(TIM3);
}

void only_transmits(void) { SET_MODE(GPIOA->CRH, 10, PLAIN_OUTPUT); }

MAIN
