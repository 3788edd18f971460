/* A handler that never returns, so that a compiler need not save EXC_RETURN before its calls. */
#include "board.h"
#include "cases.h"

SEPARATE void HardFault_Handler(void)
{
    board_print("fault\n");
    for (;;) {
    }
}
