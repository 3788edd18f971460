#ifndef SENSOR_H
#define SENSOR_H

#include <stdint.h>

#define SENSOR_CHANNELS 4

/* The channel's level, smoothed over its last few samples. */
uint32_t sensor_sample(uint32_t channel);

#endif
