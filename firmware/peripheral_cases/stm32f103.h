/* The registers that the cases use, from RM0008, and what their main programs share. */
#ifndef STM32F103_H
#define STM32F103_H

#include <stdint.h>

#include "board.h"

typedef volatile uint32_t reg_t;
typedef struct { reg_t CR, CFGR, CIR, APB2RSTR, APB1RSTR, AHBENR, APB2ENR, APB1ENR; } rcc_t;
typedef struct { reg_t CRL, CRH, IDR, ODR, BSRR; } gpio_t;
typedef struct { reg_t SR, DR, BRR, CR1, CR2, CR3; } usart_t;
typedef struct { reg_t CR1, CR2, SMCR, DIER, SR, EGR, CCMR[2], CCER, CNT, PSC, ARR; } tim_t;
typedef struct { reg_t IMR, EMR, RTSR, FTSR, SWIER, PR; } exti_t;

#define REGISTER(address) (*(reg_t *)(address))
#define RCC ((rcc_t *)0x40021000)
#define GPIOA ((gpio_t *)0x40010800)
#define GPIOB ((gpio_t *)0x40010C00)
#define GPIOC ((gpio_t *)0x40011000)
#define USART1 ((usart_t *)0x40013800)
#define USART2 ((usart_t *)0x40004400)
#define USART3 ((usart_t *)0x40004800)
#define TIM2 ((tim_t *)0x40000000)
#define TIM3 ((tim_t *)0x40000400)
#define EXTI ((exti_t *)0x40010400)
#define AFIO_MAPR REGISTER(0x40010004)
#define FLASH_ACR REGISTER(0x40022000)
#define DMA1_CCR5 REGISTER(0x40020058)
#define SYST_CSR REGISTER(0xE000E010)
#define SYST_RVR REGISTER(0xE000E014)
#define NVIC_ISER REGISTER(0xE000E100)
#define NVIC_ICER REGISTER(0xE000E180)
#define NVIC_ISPR REGISTER(0xE000E200)
#define NVIC_ICPR REGISTER(0xE000E280)
#define NVIC_PRIORITY ((volatile uint8_t *)0xE000E400)
#define VTOR REGISTER(0xE000ED08)
#define SCR REGISTER(0xE000ED10)
#define SYSTICK_PRIORITY (*(volatile uint8_t *)0xE000ED23)

enum { HSEON = 1 << 16, HSERDY = 1 << 17, HSEBYP = 1 << 18, PLLON = 1 << 24, PLLRDY = 1 << 25 };
enum { SW_HSE = 1, SW_PLL = 2, APB1_HALVED = 4 << 8, PLL_FROM_HSE = 1 << 16, PLL_TIMES_9 = 7 << 18 };
enum { AFIOEN = 1 << 0, IOPBEN = 1 << 3, IOPCEN = 1 << 4, USART1EN = 1 << 14, DMA1EN = 1 << 0 };
enum { TIM2EN = 1 << 0, TIM3EN = 1 << 1, USART2EN = 1 << 17, USART3EN = 1 << 18 };
enum { RE = 1 << 2, TE = 1 << 3, RXNE = 1 << 5, TXE = 1 << 7, UE = 1 << 13, DMAR = 1 << 6 };
enum { CEN = 1, UPDATE = 1, SEVONPEND = 1 << 4 };
enum { EXTI0_IRQ = 6, TIM2_IRQ = 28 };
enum { PLAIN_OUTPUT = 0x3, ALTERNATE_OUTPUT = 0xB };

#define DISABLE_INTERRUPTS() __asm volatile("cpsid i" ::: "memory")
#define ENABLE_INTERRUPTS() __asm volatile("cpsie i" ::: "memory")
#define SET_BASEPRI(value) __asm volatile("msr basepri, %0" ::"r"(value) : "memory")
#define SET_MODE(reg, pin, mode) ((reg) = ((reg) & ~(0xFu << 4 * ((pin) % 8))) | (mode) << 4 * ((pin) % 8))

static volatile uint32_t work;

__attribute__((noinline, unused)) static void delay(void)
{
    for (int i = 0; i < 200; i++)
        work++;
}

/* -DCASE names the function to run, and -DBUG chooses between it and its fixed twin. */
#define MAIN \
    int main(void) \
    { \
        board_print("started\n"); \
        CASE(); \
        for (;;) \
            delay(); \
    }

#endif
