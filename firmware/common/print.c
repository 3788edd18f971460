#include "board.h"

void board_print(const char *text)
{
    while (*text)
        board_putc(*text++);
}
