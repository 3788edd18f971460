/* Does a little at each tick, and sleeps between. It fills several sectors of flash. */
#include <stdint.h>

#define REGISTER(address) (*(volatile uint32_t *)(address))
#define SYSTICK_CSR REGISTER(0xE000E010)
#define SYSTICK_RVR REGISTER(0xE000E014)
#define SCR REGISTER(0xE000ED10)
#define SLEEPDEEP 4
#define SEPARATE __attribute__((noipa))

enum command { NOTHING, CRASH, STOP };

const uint32_t table[2000] = {[0 ... 1999] = 0x5A5A0000 + VERSION};
volatile uint32_t ticks, sink;
volatile enum command command;
volatile struct {
    uint32_t mode : 3, level : 5, limit : 24;
} settings = {5, 9, 300};

void SysTick_Handler(void)
{
    ticks++;
}

SEPARATE __attribute__((section(".ramfunc"), long_call)) void in_ram(void)
{
    sink = 99;
}

SEPARATE __attribute__((section(".ramfunc"), long_call)) void never_reached(void)
{
    sink = 0;
}

SEPARATE void leaf(uint32_t index)
{
    sink = table[index] + settings.mode;
    if (command == CRASH)
        sink = REGISTER(0x60000000);
}

SEPARATE void one_round(void)
{
    leaf(7);
    in_ram();
    if (command > STOP)
        never_reached();
    SCR = command == STOP ? SLEEPDEEP : 0;
}

int main(void)
{
    SYSTICK_RVR = 80000;
    SYSTICK_CSR = 7;
    for (;;) {
        __asm volatile("wfi");
        one_round();
    }
}
