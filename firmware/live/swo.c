/* Writes to the ITM as CMSIS does, leaving its set-up to the debugger. Commands come by UART. */
#include "commands.h"

#define ITM_PORT(number) (0xE0000000 + 4 * (number))
#define ITM_TER REGISTER(0xE0000E00)
#define ITM_TCR REGISTER(0xE0000E80)
#define TPIU_ACPR REGISTER(0xE0040010)
#define ITMENA 1u
#define TSENA 2u

void SysTick_Handler(void)
{
}

static int await_room(unsigned port)
{
    if (!(ITM_TCR & ITMENA) || !(ITM_TER >> port & 1))
        return 0;
    while (!REGISTER(ITM_PORT(port))) {
    }
    return 1;
}

static void say(unsigned port, const char *text)
{
    while (*text && await_room(port))
        *(volatile uint8_t *)ITM_PORT(port) = (uint8_t)*text++;
}

static void obey(const char *command)
{
    if (is(command, "ports")) {
        ITM_TCR |= TSENA;
        say(0, "first ");
        if (await_room(31))
            REGISTER(ITM_PORT(31)) = 'w' | 'o' << 8 | 'r' << 16 | 'd' << 24;
        say(31, "s\n");
        say(0, "port, 温度\n");
    } else if (is(command, "overflow")) {
        for (int times = 0; times < 20; times++)
            REGISTER(ITM_PORT(0)) = 0x78787878;
        say(0, "recovered\n");
    } else if (is(command, "slower")) {
        TPIU_ACPR = 15;
    } else {
        say(0, command);
        say(0, "\n");
    }
}

int main(void)
{
    say(0, "version " VERSION " booted\n");
    serve_uart(obey);
}
