/* The kernel's configuration for the test programs. The options under #ifndef vary by test. */
#ifndef FREERTOS_CONFIG_H
#define FREERTOS_CONFIG_H

#ifndef configMAX_PRIORITIES
#define configMAX_PRIORITIES 5
#endif
#ifndef configUSE_TRACE_FACILITY
#define configUSE_TRACE_FACILITY 0
#endif
#ifndef configQUEUE_REGISTRY_SIZE
#define configQUEUE_REGISTRY_SIZE 0
#endif
#ifndef configUSE_16_BIT_TICKS
#define configUSE_16_BIT_TICKS 0
#endif
#ifndef INCLUDE_uxTaskGetStackHighWaterMark
#define INCLUDE_uxTaskGetStackHighWaterMark 1
#endif

#define configUSE_PREEMPTION 1
#define configUSE_IDLE_HOOK 0
#define configUSE_TICK_HOOK 0
#define configCPU_CLOCK_HZ 8000000
#define configTICK_RATE_HZ 100
#define configMINIMAL_STACK_SIZE 64
#define configTOTAL_HEAP_SIZE (12 * 1024)
#define configMAX_TASK_NAME_LEN 10
#define configUSE_MUTEXES 1
#define configUSE_RECURSIVE_MUTEXES 1
#define configKERNEL_INTERRUPT_PRIORITY 0xFF
/* Not a multiple of 16, so that a chip with four priority bits rounds it down to 0x50. */
#define configMAX_SYSCALL_INTERRUPT_PRIORITY 0x5E

#define INCLUDE_vTaskDelay 1
#define INCLUDE_vTaskDelete 1
#define INCLUDE_vTaskSuspend 1
#define INCLUDE_eTaskGetState 1
#define INCLUDE_uxTaskPriorityGet 1

/* V9 has no compiler barrier in these, so link-time optimisation must not look inside. */
#ifndef __clang__
void vPortEnterCritical(void) __attribute__((noipa));
void vPortExitCritical(void) __attribute__((noipa));
#endif

#define vPortSVCHandler SVC_Handler
#define xPortPendSVHandler PendSV_Handler
#define xPortSysTickHandler SysTick_Handler

#endif
