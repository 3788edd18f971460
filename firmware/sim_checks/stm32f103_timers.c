/* The STM32F103's timers, watchdog, EXTI and reset flags. */
#include "cases.h"

#define RCC_CFGR REGISTER(0x40021004)
#define RCC_APB2ENR REGISTER(0x40021018)
#define RCC_APB1ENR REGISTER(0x4002101C)
#define RCC_CSR REGISTER(0x40021024)
#define TIM3(offset) REGISTER(0x40000400 + (offset))
#define IWDG(offset) REGISTER(0x40003000 + (offset))
#define EXTI(offset) REGISTER(0x40010400 + (offset))
#define AFIO_EXTICR1 REGISTER(0x40010008)
#define GPIOA_CRH REGISTER(0x40010804)
#define GPIOB_CRL REGISTER(0x40010C00)
#define GPIOB_ODR REGISTER(0x40010C0C)
#define USART1_CR1 REGISTER(0x4001380C)

enum { CR1 = 0x00, SR = 0x10, EGR = 0x14, CNT = 0x24, PSC = 0x28, ARR = 0x2C, CCR1 = 0x34 };
enum { KR = 0x00, PR = 0x04, RLR = 0x08 };
enum { IMR = 0x00, RTSR = 0x08, FTSR = 0x0C, SWIER = 0x10, PENDING = 0x14 };

static uint32_t milliseconds_until(uint32_t flag)
{
    SYST_RVR = 0xFFFFFF;
    SYST_CVR = 0;
    SYST_CSR = 5;
    while (!(TIM3(SR) & flag)) {
    }
    return (0xFFFFFF - SYST_CVR + 4000) / 8000;
}

static void start_timer(uint32_t control)
{
    RCC_APB1ENR |= 2;
    TIM3(PSC) = 7999;
    TIM3(ARR) = 19;
    TIM3(CCR1) = 5;
    TIM3(CR1) = control;
    TIM3(EGR) = 1;
    TIM3(SR) = 0;
    TIM3(CR1) = control | 1;
}

static void count_up(void)
{
    start_timer(0);
    say("compare=%lu", milliseconds_until(2));
    say("update=%lu", milliseconds_until(1));
}

static void count_down(void)
{
    start_timer(1 << 4);
    say("compare=%lu", milliseconds_until(2));
}

static void one_pulse_on_a_slow_bus(void)
{
    RCC_CFGR = 5 << 8;
    start_timer(1 << 3);
    say("update=%lu", milliseconds_until(1));
    say("cr1=%lx", TIM3(CR1));
}

static void edges(void)
{
    RCC_APB2ENR |= 1 | 1 << 3;
    AFIO_EXTICR1 = 0x10;
    EXTI(IMR) = 0x7;
    EXTI(FTSR) = 0x3;
    GPIOB_CRL = 0x33;
    GPIOB_ODR = 3;
    say("%lx", EXTI(PENDING));
    GPIOB_ODR = 0;
    say("%lx", EXTI(PENDING));
    EXTI(PENDING) = 2;
    EXTI(SWIER) = 0xC;
    say("%lx", EXTI(PENDING));
    say("nvic=%lx", NVIC_ISPR);
}

static void clear_flags(void) { RCC_CSR |= 1 << 24; }
static void flags(void) { say("%lx", RCC_CSR >> 24); }

static void starve_watchdog(void)
{
    IWDG(RLR) = 1;
    say("locked=%lx", IWDG(RLR));
    clear_flags();
    IWDG(KR) = 0x5555;
    IWDG(RLR) = 100;
    IWDG(KR) = 0xAAAA;
    IWDG(KR) = 0xCCCC;
    for (;;) {
    }
}

static void silences(void)
{
    uint32_t pins = GPIOA_CRH, control = USART1_CR1;
    GPIOA_CRH = 0x44444434;
    board_putc('a');
    GPIOA_CRH = pins;
    USART1_CR1 = control & ~(1 << 13);
    board_putc('b');
    USART1_CR1 = control;
    board_putc('c');
}

MAIN(CASE(count_up), CASE(count_down), CASE(one_pulse_on_a_slow_bus), CASE(edges),
     CASE(clear_flags), CASE(flags), CASE(starve_watchdog), CASE(silences))
