/* The STM32F103's registers that these programs use, from RM0008. */
#ifndef CHIP_H
#define CHIP_H

#include <stdint.h>

typedef volatile uint32_t reg_t;
typedef struct { reg_t CR, CFGR, CIR, APB2RSTR, APB1RSTR, AHBENR, APB2ENR, APB1ENR, BDCR, CSR; } rcc_t;
typedef struct { reg_t CRL, CRH, IDR, ODR, BSRR, BRR; } gpio_t;
typedef struct { reg_t SR, DR, BRR, CR1, CR2, CR3; } usart_t;
typedef struct {
    reg_t CR1, CR2, SMCR, DIER, SR, EGR, CCMR1, CCMR2, CCER, CNT, PSC, ARR, RCR, CCR1;
} tim_t;
typedef struct { reg_t KR, PR, RLR, SR; } iwdg_t;
typedef struct { reg_t CTRL, LOAD, VAL; } systick_t;
typedef struct { reg_t CPUID, ICSR, VTOR, AIRCR, SCR, CCR; volatile uint8_t SHP[12]; } scb_t;

#define RCC ((rcc_t *)0x40021000)
#define GPIOA ((gpio_t *)0x40010800)
#define GPIOB ((gpio_t *)0x40010C00)
#define GPIOC ((gpio_t *)0x40011000)
#define USART1 ((usart_t *)0x40013800)
#define TIM2 ((tim_t *)0x40000000)
#define TIM3 ((tim_t *)0x40000400)
#define TIM4 ((tim_t *)0x40000800)
#define IWDG ((iwdg_t *)0x40003000)
#define FLASH_ACR (*(reg_t *)0x40022000)
#define SYSTICK ((systick_t *)0xE000E010)
#define SCB ((scb_t *)0xE000ED00)
#define NVIC_ISER ((reg_t *)0xE000E100)
#define NVIC_ICER ((reg_t *)0xE000E180)
#define NVIC_ICPR ((reg_t *)0xE000E280)
#define NVIC_IP ((volatile uint8_t *)0xE000E400)

enum { HSEON = 1 << 16, HSERDY = 1 << 17, HSEBYP = 1 << 18, PLLON = 1 << 24, PLLRDY = 1 << 25 };
enum { SW_PLL = 2, SWS_MASK = 3 << 2, SWS_PLL = 2 << 2, PPRE1_DIV2 = 4 << 8 };
enum { PLLSRC_HSE = 1 << 16, PLLMUL_9 = 7 << 18, RMVF = 1 << 24 };
enum { IOPAEN = 1 << 2, IOPBEN = 1 << 3, IOPCEN = 1 << 4, USART1EN = 1 << 14 };
enum { TIM2EN = 1 << 0, TIM3EN = 1 << 1, TIM4EN = 1 << 2 };
enum { RE = 1 << 2, TE = 1 << 3, PCE = 1 << 10, WORD_9_BITS = 1 << 12, UE = 1 << 13 };
enum { RXNE = 1 << 5, TXE = 1 << 7 };
enum { CEN = 1, UIE = 1, UIF = 1, UG = 1, CC1E = 1, CC1P = 2, OC1_PWM1 = 6 << 4 };
enum { DIV_0_TRP = 1 << 4 };
enum { TIM2_IRQn = 28, TIM4_IRQn = 30 };

static inline void disable_interrupts(void) { __asm volatile("cpsid i" ::: "memory"); }
static inline void enable_interrupts(void) { __asm volatile("cpsie i" ::: "memory"); }
static inline void wait_for_interrupt(void) { __asm volatile("wfi"); }

#endif
