/* UART0 of the MPS2 boards, a CMSDK APB UART. */
#include <stdint.h>

#include "board.h"

#ifdef __ARM_ARCH_8M_MAIN__
#define UART_BASE 0x50200000 /* the Secure alias, on AN505 */
#else
#define UART_BASE 0x40004000
#endif

#define UART(offset) (*(volatile uint32_t *)(UART_BASE + (offset)))
#define DATA UART(0x00)
#define STATE UART(0x04)
#define CTRL UART(0x08)
#define BAUDDIV UART(0x10)

enum { TX_FULL = 1, RX_FULL = 2 };
enum { TX_ENABLE = 1, RX_ENABLE = 2 };

void board_init(void)
{
    BAUDDIV = 25000000 / 115200;
    CTRL = TX_ENABLE | RX_ENABLE;
    /* QEMU offers input that came before the receiver was enabled only after a read. */
    (void)DATA;
}

void board_putc(char c)
{
    while (STATE & TX_FULL) {
    }
    DATA = (uint8_t)c;
}

int board_getc(void)
{
    return STATE & RX_FULL ? (int)(DATA & 0xFF) : -1;
}
