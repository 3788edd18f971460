/* The usual HardFault handler: assembly finds the frame, and C logs it and spins in a callee. */
#include "board.h"
#include "cases.h"

SEPARATE void wait_for_debugger(void)
{
    for (;;)
        sink++;
}

SEPARATE void report_fault(uint32_t *frame)
{
    volatile uint32_t copy[5];
    copy[0] = (uintptr_t)frame;
    board_print("fault\n");
    wait_for_debugger();
    NO_TAIL_CALL();
}

/* Outside any C function, so that there is neither unwind information nor a size. */
__asm(".syntax unified\n"
      ".section .text.shim, \"ax\"\n"
      ".global HardFault_Handler\n"
      ".thumb_func\n"
      "HardFault_Handler:\n"
      "  movs r0, #4\n"
      "  mov r1, lr\n"
      "  tst r0, r1\n"
      "  mrs r0, msp\n"
      "  beq 1f\n"
      "  mrs r0, psp\n"
#ifdef LOSE_EXC_RETURN
      "1: bl report_fault\n"
      "  b .\n"
#else
      "1: ldr r1, =report_fault\n"
      "  bx r1\n"
#endif
      ".ltorg\n"
      ".text\n");
