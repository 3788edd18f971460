/* A healthy program that sleeps between ticks, and numbers its answers so that a repeat shows.
   With USE_RTT it answers there too. */
#include <stdio.h>

#include "../live/commands.h"
#ifdef USE_RTT
#include "SEGGER_RTT.h"
#endif

#define LED_PORT_CLOCK REGISTER(0x40021018)
#define LED_PORT_MODES REGISTER(0x40011004)
#define LED_PORT_LEVELS REGISTER(0x4001100C)
#define TICKS_PER_LINE 20

volatile uint32_t ticks, answers, setting;
volatile uint8_t slots[8][64];
const char version[] = VERSION;

void SysTick_Handler(void)
{
}

__attribute__((noinline)) void tick(void)
{
    if (++ticks % TICKS_PER_LINE == 0) {
        LED_PORT_LEVELS ^= 1 << 13;
        board_print("still here\r\n");
    }
}

__attribute__((noinline)) void crash(void)
{
    setting = NOTHING_MAPPED;
}

static const char *answer(const char *command)
{
    static char text[240];
    if (is(command, "crash"))
        crash();
    snprintf(text, sizeof text, "answer %lu: %s\r\n", (unsigned long)++answers, command);
    return text;
}

int main(void)
{
    static struct line typed;
    const char *command;
    LED_PORT_CLOCK |= 1 << 4;
    LED_PORT_MODES = 0x44244444;
    slots[0][0] = 0;
    board_print("ready, version ");
    board_print(version);
    board_print("\r\n");
    for (start_ticking();; await_tick()) {
        tick();
        for (int byte; (byte = board_getc()) >= 0;) {
            if ((command = line_add(&typed, byte)))
                board_print(answer(command));
        }
#ifdef USE_RTT
        static struct line probed;
        for (unsigned char byte; SEGGER_RTT_Read(0, &byte, 1);) {
            if ((command = line_add(&probed, byte)))
                SEGGER_RTT_WriteString(0, answer(command));
        }
#endif
    }
}
