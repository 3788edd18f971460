#include "sensor.h"

typedef struct {
    volatile uint32_t status;
    volatile uint32_t data;
} sensor_regs_t;

/*
 * Three channels are mirrored in RAM. The fourth is on an expansion card, behind the external
 * memory controller. The bug: nothing checks that the card is there, and on this chip it cannot be.
 */
#define EXPANSION_CARD ((sensor_regs_t *)0x60000000)

static sensor_regs_t on_board[] = {{1, 512}, {1, 1730}, {1, 3301}};

static sensor_regs_t *const sensors[SENSOR_CHANNELS] = {
    &on_board[0],
    &on_board[1],
    &on_board[2],
    EXPANSION_CARD,
};

static uint32_t smoothed[SENSOR_CHANNELS];

static inline __attribute__((always_inline)) uint32_t sensor_read(uint32_t channel)
{
    const sensor_regs_t *regs = sensors[channel];
    uint32_t value = regs->data;
    return value & 0xFFF;
}

uint32_t sensor_sample(uint32_t channel)
{
    uint32_t level = sensor_read(channel);
    if (smoothed[channel] != 0)
        level = (3 * smoothed[channel] + level) / 4;
    smoothed[channel] = level;
    return level;
}
