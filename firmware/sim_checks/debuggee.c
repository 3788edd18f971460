/* Counts until a debugger sets `request`, and then does what it asks. */
#include "cases.h"

enum { FAULT = 1, LOCK_UP, SLEEP, SPIN, DROP_PRIVILEGE, RESET, TICK, BREAK };

volatile uint32_t request, counter, ticks, conditional_total;
uint64_t process_stack[32];

void SysTick_Handler(void) { ticks++; }

void HardFault_Handler(void)
{
    while (request != LOCK_UP) {
    }
    __asm volatile("udf #0");
}

__attribute__((noinline)) void count(void) { counter++; }

#if __ARM_ARCH >= 7
/* Adds 7 to the total, unless an instruction is skipped or repeated. */
__attribute__((naked)) void conditional(volatile uint32_t *total)
{
    __asm volatile("ldr r1, [r0]\n cmp r0, r0\n"
                   "it_block: itete eq\n addeq r1, #1\n addne r1, #64\n"
                   "conditional_store: streq r1, [r0]\n addne r1, #64\n"
                   "cmp r0, #0\n b 1f\n 1: add.w r1, #2\n add.w r1, #4\n str r1, [r0]\n bx lr");
}
#else
static void conditional(volatile uint32_t *total) {}
#endif

int main(void)
{
    board_print("counting\n");
    while (!request) {
        count();
        conditional(&conditional_total);
    }
    if (request == FAULT || request == LOCK_UP)
        __asm volatile("udf #0");
    if (request == BREAK)
        __asm volatile("bkpt #1");
    if (request == RESET)
        finish();
    if (request == TICK) {
        SYST_RVR = 7999;
        SYST_CSR = 7;
    }
    while (request == SLEEP)
        __asm volatile("wfi");
    if (request == DROP_PRIVILEGE)
        __asm volatile("msr psp, %0\n msr control, %1\n isb" ::"r"(process_stack + 32), "r"(3));
    __asm volatile("spin: b spin");
}
