/* A program with a bit of everything that a dump holds. It crashes once `go` is set. */
#include <stdint.h>

#include "board.h"

#define REGISTER(address) (*(volatile uint32_t *)(address))
#define MPU_TYPE REGISTER(0xE000ED90)
#define MPU_CTRL REGISTER(0xE000ED94)
#define MPU_RNR REGISTER(0xE000ED98)
#define MPU_RBAR REGISTER(0xE000ED9C)
#define MPU_RASR_OR_RLAR REGISTER(0xE000EDA0)
#define MPU_MAIR0 REGISTER(0xE000EDC0)
#define SEPARATE __attribute__((noipa))
#ifndef GAIN
#define GAIN 3
#endif

enum mode { IDLE, FILLING, DRAINING };
struct valve {
    enum mode mode;
    unsigned open : 1, retries : 3;
    float level;
};

struct {
    char name[12];
    struct valve valves[3];
    const char *unit;
} plant = {"north", {{IDLE, 0, 1, 0.5f}, {FILLING, 1, 2, 1.25f}, {IDLE, 0, 0, 0.1f}}, "litres"};
volatile uint32_t go, ready, total;
const uint32_t image_checksum = 0; /* filled in after linking */
static uint64_t task_stack[64];

void HardFault_Handler(void)
{
    board_print("hard fault\r\n");
    for (;;) {
    }
}

static void set_up_mpu(void)
{
#if __ARM_ARCH >= 7
    if (!(MPU_TYPE & 0xFF00))
        return;
    MPU_RNR = 2;
#if __ARM_ARCH >= 8
    MPU_MAIR0 = 0x4400;
    MPU_RBAR = 0x3800C000 | 0x7;         /* read-only for all, never executed */
    MPU_RASR_OR_RLAR = 0x3800C3E0 | 0x3; /* 1 KiB, attribute 1 */
#else
    MPU_RBAR = 0x2000C000;
    MPU_RASR_OR_RLAR = 0x16088013; /* the same, without its last eighth */
#endif
    MPU_RNR = 5;
    MPU_CTRL = 5;
#endif
}

SEPARATE uint32_t sample(volatile uint32_t *sensor, int channel)
{
    uint32_t gain = channel > 4 ? GAIN : total;
    return sensor[channel] * gain + 1; /* guilty */
}

SEPARATE void control(struct valve *valve)
{
    int channel = valve->retries - 1;
#ifdef __ARM_FP
    __asm volatile("vmov s20, %0" : : "r"(0x3DCCCCCD) : "s20"); /* 0.1 */
#endif
    total += sample((volatile uint32_t *)0x6F000000, channel);
}

SEPARATE void task(void)
{
    control(&plant.valves[1]);
    for (;;)
        total++;
}

int main(void)
{
    set_up_mpu();
    board_print("plant is up\r\n");
    ready = 1 + *(const volatile uint32_t *)&image_checksum;
    while (!go) {
    }
    if (go == 2)
        __asm volatile("msr psp, %0\n msr control, %1\n isb" : : "l"(task_stack + 64), "l"(2));
    task();
}
