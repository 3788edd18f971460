/* A healthy program with a prompt, which misbehaves on command. */
#include <stdint.h>
#include <string.h>

#include "board.h"

#ifndef VERSION
#define VERSION "1"
#endif
#define AIRCR (*(volatile uint32_t *)0xE000ED0C)
#define SYSTEM_RESET 0x05FA0004

volatile uint32_t loops;
uint8_t scratch[64];
const char greeting[] = "ready, version " VERSION "\r\n";

static void read_line(char *line, int size)
{
    int length = 0;
    for (;;) {
        int c = board_getc();
        loops++;
        if (c == '\n')
            break;
        if (c >= 0 && length < size - 1)
            line[length++] = (char)c;
    }
    line[length] = 0;
}

__attribute__((noinline)) void crash(void)
{
    *(volatile uint32_t *)0x60000000 = *(volatile uint32_t *)0x60000004;
}

int main(void)
{
    char line[48];
    scratch[0] = (uint8_t)loops;
    board_print(greeting);
    for (;;) {
        board_print("> ");
        read_line(line, sizeof line);
        if (strcmp(line, "crash") == 0) {
            crash();
        } else if (strcmp(line, "reboot") == 0) {
            AIRCR = SYSTEM_RESET;
        } else if (strcmp(line, "login") == 0) {
            board_print("Password: ");
            read_line(line, sizeof line);
            board_print("\r\nwelcome\r\n");
        } else {
            board_print("you said ");
            board_print(line);
            board_print("\r\n");
        }
        memset(scratch, line[0], 1);
    }
}
