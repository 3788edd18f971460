/* Line-by-line commands, for the programs that log through the probe. */
#ifndef COMMANDS_H
#define COMMANDS_H

#include <stdint.h>
#include <string.h>

#include "board.h"

#ifndef VERSION
#define VERSION "1"
#endif

#define REGISTER(address) (*(volatile uint32_t *)(address))
#define AIRCR REGISTER(0xE000ED0C)
#define SYSTICK_CSR REGISTER(0xE000E010)
#define SYSTICK_RVR REGISTER(0xE000E014)
#define NOTHING_MAPPED REGISTER(0x60000000)

struct line {
    char text[200];
    unsigned length;
};

/* Takes a byte, or -1. Returns the text once the line is whole. */
static inline const char *line_add(struct line *line, int byte)
{
    if (byte == '\n') {
        line->text[line->length] = 0;
        line->length = 0;
        return line->text;
    }
    if (byte >= 0 && line->length < sizeof line->text - 1)
        line->text[line->length++] = (char)byte;
    return NULL;
}

static inline int is(const char *command, const char *name)
{
    return strcmp(command, name) == 0;
}

static inline void reboot(void)
{
    AIRCR = 0x05FA0004;
    for (;;) {
    }
}

/* So that an idle program can sleep. */
static inline void start_ticking(void)
{
    SYSTICK_RVR = 40000;
    SYSTICK_CSR = 7;
}

static inline void await_tick(void)
{
    __asm volatile("wfi");
}

static inline void serve_uart(void (*obey)(const char *command))
{
    static struct line line;
    board_print("listening\n");
    for (start_ticking();; await_tick()) {
        for (int byte; (byte = board_getc()) >= 0;) {
            const char *command = line_add(&line, byte);
            if (command)
                obey(command);
        }
    }
}

#endif
