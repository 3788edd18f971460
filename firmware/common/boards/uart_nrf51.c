/* UART0 of the nRF51. */
#include <stdint.h>

#include "board.h"

#define UART(offset) (*(volatile uint32_t *)(0x40002000 + (offset)))
#define STARTRX UART(0x000)
#define STARTTX UART(0x008)
#define RXDRDY UART(0x108)
#define TXDRDY UART(0x11C)
#define ENABLE UART(0x500)
#define RXD UART(0x518)
#define TXD UART(0x51C)

enum { ENABLED = 4 };

void board_init(void)
{
    ENABLE = ENABLED;
    STARTTX = 1;
    STARTRX = 1;
}

void board_putc(char c)
{
    TXDRDY = 0;
    TXD = (uint8_t)c;
    while (!TXDRDY) {
    }
}

int board_getc(void)
{
    if (!RXDRDY)
        return -1;
    RXDRDY = 0;
    return (int)(RXD & 0xFF);
}
