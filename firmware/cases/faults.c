/* One function for each way to crash. */
#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "cases.h"

struct sensor {
    volatile uint32_t status, data;
};
typedef void (*callback_t)(void);

struct sensor *volatile sensor = (struct sensor *)UNMAPPED;
callback_t volatile callback, in_interrupt;
volatile int zero;
volatile float gain = 1.5f;
uint32_t words[4];
const uint32_t calibration[2] = {1, 2};

CASE(healthy)
{
    for (;;)
        sink++;
}

INLINED uint32_t sensor_read(struct sensor *regs)
{
    return regs->data; /* guilty: bus_error */
}

SEPARATE void poll_sensors(void)
{
    sink = sensor_read(sensor);
}

CASE(bus_error)
{
    poll_sensors();
    NO_TAIL_CALL();
}

SEPARATE void sensor_task(void)
{
    poll_sensors();
    NO_TAIL_CALL();
}

CASE(in_task) { start_task(sensor_task); }

SEPARATE void IRQ0_Handler(void)
{
    in_interrupt();
    NO_TAIL_CALL();
}

SEPARATE void interrupt_with(callback_t work)
{
    in_interrupt = work;
    NVIC_ENABLE = NVIC_PEND = 1;
    BARRIER();
    for (;;)
        sink++;
}

SEPARATE void interrupted_task(void)
{
    gain *= gain;
    interrupt_with(poll_sensors);
    NO_TAIL_CALL();
}

CASE(in_interrupt_of_task) { start_task(interrupted_task); }

CASE(busy_interrupt)
{
    interrupt_with(healthy);
    NO_TAIL_CALL();
}

CASE(unhandled_interrupt)
{
    NVIC_ENABLE = NVIC_PEND = 1 << 2;
    for (;;)
        sink++;
}

/* One word on the stack makes the core pad the exception frame. */
__attribute__((naked)) SEPARATE void read_with_odd_stack(struct sensor *regs)
{
    __asm volatile("push {lr}\n ldr r0, [r0, #4]\n pop {pc}");
}

CASE(padded_frame)
{
    read_with_odd_stack(sensor);
    NO_TAIL_CALL();
}

CASE(unaligned)
{
    uint64_t *volatile pointer = (uint64_t *)((char *)words + 2);
#if __ARM_ARCH_ISA_THUMB == 2
    CCR |= 1 << 3;
    BARRIER();
#endif
    sink = *(volatile uint32_t *)pointer; /* guilty: unaligned */
}

CASE(undefined_instruction)
{
    __asm volatile("udf #7"); /* guilty: undefined_instruction */
    NO_TAIL_CALL();
}

CASE(masked_svc)
{
    __asm volatile("cpsid i\n svc #1\n nop"); /* guilty: masked_svc */
    NO_TAIL_CALL();
}

SEPARATE void dispatch(void)
{
    callback(); /* guilty: null_call */
    NO_TAIL_CALL();
}

CASE(null_call)
{
    dispatch();
    NO_TAIL_CALL();
}

CASE(corrupt_call)
{
    callback = (callback_t)(UNMAPPED + 1);
    dispatch();
    NO_TAIL_CALL();
}

CASE(call_into_peripherals)
{
    callback = (callback_t)0x40000001;
    dispatch();
    NO_TAIL_CALL();
}

CASE(even_call)
{
    callback = (callback_t)((uintptr_t)poll_sensors - 1 + zero);
    dispatch();
    NO_TAIL_CALL();
}

SEPARATE void forward(void)
{
    callback(); /* guilty: null_tail_call */
}

CASE(null_tail_call)
{
    forward();
    NO_TAIL_CALL();
}

SEPARATE void fill(char *buffer, int length)
{
    while (length--)
        ((volatile char *)buffer)[length] = 'o';
}

SEPARATE void parse_name(void)
{
    char name[8];
    fill(name, 40);
    NO_TAIL_CALL();
}

CASE(smashed_return)
{
    volatile char room[64];
    room[0] = 0;
    parse_name();
    NO_TAIL_CALL();
}

SEPARATE void set_speed(int speed)
{
    assert(speed > 0); /* guilty: failed_assert */
    sink = speed;
}

CASE(failed_assert)
{
    set_speed(zero);
    NO_TAIL_CALL();
}

CASE(aborts)
{
    if (!zero)
        abort(); /* guilty: aborts */
}

#define configASSERT(holds) if (!(holds)) { __asm volatile("cpsid i"); for (;;) { } }

CASE(kernel_assert)
{
    configASSERT(zero); /* guilty: kernel_assert */
    NO_TAIL_CALL();
}

CASE(shared_assert)
{
    assert(!zero);
    assert(zero); /* guilty: shared_assert */
    NO_TAIL_CALL();
}

/* The stack runs on into the variables below it, and only then does something fault. */
SEPARATE void deep_task(void)
{
    char buffer[2052];
    __asm volatile("" ::"r"(buffer) : "memory");
    poll_sensors();
    NO_TAIL_CALL();
}

CASE(unguarded_overflow) { start_task(deep_task); }

CASE(stack_outside_ram)
{
    __asm volatile("mov sp, %0\n push {r0}" ::"r"(UNMAPPED));
}

SEPARATE void short_task(void) { sink++; }

CASE(task_returns) { start_task(short_task); }

#if __ARM_ARCH_ISA_THUMB == 2
#define MPU_CTRL REGISTER(0xE000ED94)
#define MPU_RNR REGISTER(0xE000ED98)
#define MPU_RBAR REGISTER(0xE000ED9C)
#define MPU_RASR REGISTER(0xE000EDA0)

SEPARATE void protect_from_writes(const void *start, unsigned log2_size)
{
    MPU_RNR = 0;
#if __ARM_ARCH == 8
    MPU_RBAR = (uintptr_t)start | 2 << 1 | 1;
    MPU_RASR = ((uintptr_t)start + (1 << log2_size) - 32) | 1;
#else
    MPU_RBAR = (uintptr_t)start;
    MPU_RASR = 1 << 28 | 5 << 24 | (log2_size - 1) << 1 | 1;
#endif
    MPU_CTRL = 5;
    BARRIER();
}

CASE(mpu_violation)
{
    protect_from_writes(task_stack, 8);
    SHCSR |= 7 << 16;
    BARRIER();
    ((volatile uint32_t *)task_stack)[2] = 1; /* guilty: mpu_violation */
    NO_TAIL_CALL();
}

SEPARATE int average(int total, int count)
{
    return total / count; /* guilty: divide_by_zero */
}

CASE(divide_by_zero)
{
    CCR |= 1 << 4;
    BARRIER();
    sink = average(7, zero);
}

SEPARATE int descend(int depth);

SEPARATE int visit(int depth)
{
    volatile int scratch[6];
    scratch[0] = descend(depth + 1);
    return scratch[0];
}

SEPARATE int descend(int depth)
{
    return zero ? 0 : visit(depth) + sink;
}

SEPARATE void greedy_task(void) { sink = descend(0); }

CASE(overflow_into_guard)
{
    protect_from_writes(task_stack, 8);
    start_task(greedy_task);
}

SEPARATE void format_report(void)
{
    char text[1900];
    fill(text, 1);
    NO_TAIL_CALL();
}

SEPARATE void logger_task(void)
{
    format_report();
    NO_TAIL_CALL();
}

CASE(large_local_overflows)
{
    protect_from_writes(task_stack, 8);
    start_task(logger_task);
}

__attribute__((naked)) SEPARATE void PendSV_Handler(void)
{
    __asm volatile("mvn lr, #0x1c\n bx lr");
}

CASE(recovered_fault)
{
    CCR |= 1 << 4;
    SHCSR |= 1 << 18;
    BARRIER();
    sink = average(7, zero);
    healthy();
}

SEPARATE void skip_instruction(uint32_t *frame) { frame[6] += 4; }

__attribute__((naked)) SEPARATE void UsageFault_Handler(void)
{
    __asm volatile("mrs r0, msp\n b skip_instruction");
}

CASE(bad_exception_return)
{
    ICSR = 1 << 28;
    for (;;)
        sink++;
}
#endif

#if __ARM_ARCH == 8
CASE(overflow_past_limit)
{
    __asm volatile("msr psplim, %0" ::"r"(task_stack + 64));
    start_task(greedy_task);
}
#endif

#ifdef __ARM_FP
CASE(fpu_off)
{
    CPACR = 0;
    BARRIER();
    __asm volatile("vadd.f32 s0, s0, s0" ::: "s0"); /* guilty: fpu_off */
    NO_TAIL_CALL();
}
#endif
