/* Shared by the programs that crash on purpose. A comment "guilty: CASE" marks the line to blame. */
#ifndef CASES_H
#define CASES_H

#include <stdint.h>

#define REGISTER(address) (*(volatile uint32_t *)(address))
#define ICSR REGISTER(0xE000ED04)
#define CCR REGISTER(0xE000ED14)
#define SHPR3 REGISTER(0xE000ED20)
#define SHCSR REGISTER(0xE000ED24)
#define CFSR REGISTER(0xE000ED28)
#define CPACR REGISTER(0xE000ED88)
#define NVIC_ENABLE REGISTER(0xE000E100)
#define NVIC_PEND REGISTER(0xE000E200)

#define UNMAPPED 0x6F000000u

#ifdef __clang__
#define SEPARATE __attribute__((noinline, used))
#else
#define SEPARATE __attribute__((noipa, used))
#endif
#define INLINED static inline __attribute__((always_inline))
/* Nothing refers to a case, so they share a section, which the runner keeps by naming one. */
#define CASE(name) __attribute__((section(".text.cases"))) SEPARATE void name(void)
#define BARRIER() __asm volatile("dsb\n isb" ::: "memory")
/* Work after a call keeps it from becoming a jump. */
#define NO_TAIL_CALL() (sink++)

#ifdef __cplusplus
extern "C" {
#endif

extern volatile uint32_t sink;
extern uint32_t task_stack[512];
/* Runs `task` on the process stack, as a kernel would: its return address is prvTaskExitError. */
void start_task(void (*task)(void));

#ifdef __cplusplus
}
#endif

#endif
