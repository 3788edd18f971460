/* The registers that the demo uses. */
#ifndef STM32F103_H
#define STM32F103_H

#include <stdint.h>

#define CORE_CLOCK_HZ 8000000u

typedef struct {
    volatile uint32_t CR, CFGR, CIR, APB2RSTR, APB1RSTR, AHBENR, APB2ENR;
} rcc_regs_t;

typedef struct {
    volatile uint32_t CRL, CRH;
} gpio_regs_t;

typedef struct {
    volatile uint32_t SR, DR, BRR, CR1;
} usart_regs_t;

typedef struct {
    volatile uint32_t CTRL, LOAD, VAL;
} systick_regs_t;

#define RCC ((rcc_regs_t *)0x40021000)
#define GPIOA ((gpio_regs_t *)0x40010800)
#define USART1 ((usart_regs_t *)0x40013800)
#define SYSTICK ((systick_regs_t *)0xE000E010)

enum { RCC_IOPAEN = 1 << 2, RCC_USART1EN = 1 << 14 };
enum { USART_TXE = 1 << 7, USART_TE = 1 << 3, USART_UE = 1 << 13 };
enum { SYSTICK_ENABLE = 1 << 0, SYSTICK_TICKINT = 1 << 1, SYSTICK_CORE_CLOCK = 1 << 2 };

#endif
