#include "board.h"

int main(void)
{
    board_print("hello\n");
}
