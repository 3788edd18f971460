/* USART1 on PA9 and PA10, at 115200 baud from the 8 MHz internal oscillator. */
#include <stdint.h>

#include "board.h"

#define REGISTER(address) (*(volatile uint32_t *)(address))
#define RCC_APB2ENR REGISTER(0x40021018)
#define GPIOA_CRH REGISTER(0x40010804)
#define USART1_SR REGISTER(0x40013800)
#define USART1_DR REGISTER(0x40013804)
#define USART1_BRR REGISTER(0x40013808)
#define USART1_CR1 REGISTER(0x4001380C)

enum { IOPAEN = 1 << 2, USART1EN = 1 << 14 };
enum { RXNE = 1 << 5, TXE = 1 << 7 };
enum { RE = 1 << 2, TE = 1 << 3, UE = 1 << 13 };
enum { PA9_MODE_MASK = 0xF0, PA9_ALTERNATE_PUSH_PULL = 0xB0 };

void board_init(void)
{
    RCC_APB2ENR |= IOPAEN | USART1EN;
    GPIOA_CRH = (GPIOA_CRH & ~PA9_MODE_MASK) | PA9_ALTERNATE_PUSH_PULL;
    USART1_BRR = 8000000 / 115200;
    USART1_CR1 = UE | TE | RE;
}

void board_putc(char c)
{
    while (!(USART1_SR & TXE)) {
    }
    USART1_DR = (uint8_t)c;
}

int board_getc(void)
{
    return USART1_SR & RXNE ? (int)(USART1_DR & 0xFF) : -1;
}
