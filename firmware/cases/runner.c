/* Runs the case whose address a test has written to `chosen_case` while the core was in reset. */
#include "cases.h"

volatile uint32_t sink;
/* In assembly, so that the order is certain: an overflow of the stack lands in `neighbour`. */
__asm(".pushsection .bss.task, \"aw\", %nobits\n"
      ".balign 1024\n"
      ".global task_stack\n"
      ".type neighbour, %object; .size neighbour, 1024; neighbour: .space 1024\n"
      ".type task_stack, %object; .size task_stack, 2048; task_stack: .space 2048\n"
      ".popsection");
__attribute__((section(".noinit"), used)) void (*volatile chosen_case)(void);

void healthy(void);

SEPARATE void prvTaskExitError(void)
{
    for (;;)
        sink++;
}

__attribute__((naked)) SEPARATE void enter_task(void (*task)(void), uint32_t *top, void (*end)(void))
{
    __asm volatile("msr psp, r1\n"
                   "mov lr, r2\n"
                   "movs r2, #2\n"
                   "msr control, r2\n"
                   "isb\n"
                   "bx r0");
}

void start_task(void (*task)(void))
{
    enter_task(task, task_stack + 512, prvTaskExitError);
}

int main(void)
{
    (chosen_case ? chosen_case : healthy)();
    for (;;)
        NO_TAIL_CALL();
}
