/* The STM32F103's peripherals, driven as ST's and libopencm3's code drives them. */
#include "cases.h"

#define RCC_CR REGISTER(0x40021000)
#define RCC_CFGR REGISTER(0x40021004)
#define RCC_APB2RSTR REGISTER(0x4002100C)
#define RCC_APB2ENR REGISTER(0x40021018)
#define RCC_APB1ENR REGISTER(0x4002101C)
#define RCC_BDCR REGISTER(0x40021020)
#define PLLON_BIT_BAND REGISTER(0x42420060)
#define FLASH_ACR REGISTER(0x40022000)
#define FLASH_KEYR REGISTER(0x40022004)
#define FLASH_SR REGISTER(0x4002200C)
#define FLASH_CR REGISTER(0x40022010)
#define FLASH_AR REGISTER(0x40022014)
#define GPIOC_CRH REGISTER(0x40011004)
#define GPIOC_IDR REGISTER(0x40011008)
#define GPIOC_BSRR REGISTER(0x40011010)
#define TIM2_PSC REGISTER(0x40000028)
#define USART1_DR REGISTER(0x40013804)
#define USART1_CR1 REGISTER(0x4001380C)
#define SPARE_PAGE ((volatile uint16_t *)0x08020000)

enum { PG = 1 << 0, PER = 1 << 1, STRT = 1 << 6 };

static volatile uint32_t received;

void HardFault_Handler(void)
{
    say("fault at %lx", BFAR);
    finish();
}

void USART1_IRQHandler(void) { received = received << 8 | USART1_DR; }

static void clock_tree(void)
{
    RCC_CR |= 1 << 16;
    while (!(RCC_CR & 1 << 17)) {
    }
    FLASH_ACR |= 2;
    RCC_CFGR = 7 << 18 | 1 << 16 | 4 << 8 | 2;
    say("early=%lu", RCC_CFGR >> 2 & 3);
    PLLON_BIT_BAND = 1;
    while (!(RCC_CR & 1 << 25) || (RCC_CFGR >> 2 & 3) != 2) {
    }
    RCC_BDCR |= 1;
    while (!(RCC_BDCR & 2)) {
    }
    say("cr=%lx", RCC_CR);
    say("latency=%lu", FLASH_ACR & 7);
}

static void clock_gate(void)
{
    TIM2_PSC = 5;
    RCC_APB1ENR |= 1;
    say("%lu", TIM2_PSC);
    TIM2_PSC = 7;
    say("%lu", TIM2_PSC);
}

static void pins(void)
{
    RCC_APB2ENR |= 1 << 4;
    GPIOC_BSRR = 3 << 13;
    GPIOC_CRH = 0x44244444;
    say("%lx", GPIOC_IDR);
    GPIOC_BSRR = 1 << 29;
    say("%lx", GPIOC_IDR);
    RCC_APB2RSTR = 1 << 4;
    RCC_APB2RSTR = 0;
    say("%lx", GPIOC_CRH);
}

static void identity(void)
{
    say("%lx", REGISTER(0xE0042000) & 0xFFF);
    say("%lu", *(volatile uint16_t *)0x1FFFF7E0);
}

static void hole(void) { (void)REGISTER(0x40001800); }
static void past_ram(void) { REGISTER(0x2000C000) = 1; }
static void locked_flash(void) { FLASH_CR = PG; *SPARE_PAGE = 0; }

static void erase_spare_page(void)
{
    FLASH_KEYR = 0x45670123;
    FLASH_KEYR = 0xCDEF89AB;
    FLASH_CR = PER;
    FLASH_AR = (uint32_t)SPARE_PAGE;
    FLASH_CR = PER | STRT;
    FLASH_CR = PG;
}

static void program_twice(void)
{
    erase_spare_page();
    *SPARE_PAGE = 0x1234;
    *SPARE_PAGE = 0x1030;
    say("%lx", *SPARE_PAGE);
    say("pgerr=%lu", FLASH_SR >> 2 & 1);
}

static void program_in_it_block(void)
{
    uint32_t sum = 0;
    erase_spare_page();
    __asm volatile("cmp r0, r0\n itt eq\n strheq %0, [%1]\n addeq %0, #1\n"
                   "cmp %0, #0\n b 1f\n 1: add.w %0, #2\n add.w %0, #4\n"
                   : "+l"(sum) : "l"(SPARE_PAGE) : "cc", "memory");
    say("%lu", sum);
}

static void run_new_code(void)
{
    for (uint16_t number = 1; number <= 3; number++) {
        erase_spare_page();
        SPARE_PAGE[0] = 0x2000 | number; /* movs r0, #number */
        SPARE_PAGE[1] = 0x4770;          /* bx lr */
        BARRIER();
        say("%lu", ((uint32_t(*)(void))((uint32_t)SPARE_PAGE | 1))());
    }
}

static void receive_by_interrupt(void)
{
    USART1_CR1 |= 1 << 5;
    NVIC_ISER(1) = 1 << (37 - 32);
    while (received >> 16 == 0)
        __asm volatile("wfe");
    say("%lx", received);
}

static void poll_systick(void)
{
    SYST_RVR = 7999;
    SYST_CVR = 0;
    SYST_CSR = 5;
    for (int wraps = 0; wraps < 3;)
        wraps += SYST_CSR >> 16 & 1;
    say("flag=%lu", SYST_CSR >> 16 & 1);
}

MAIN(CASE(clock_tree), CASE(clock_gate), CASE(pins), CASE(identity), CASE(hole), CASE(past_ram),
     CASE(locked_flash), CASE(program_twice), CASE(program_in_it_block), CASE(run_new_code),
     CASE(receive_by_interrupt), CASE(poll_systick))
