#ifndef APP_H
#define APP_H

#include <stdint.h>

#include "hal.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct {
    char name[12];
    int32_t setpoint;
    uint32_t report_ms;
    void (*on_alarm)(int32_t temperature);
} settings_t;

void tick_init(void);
uint32_t tick_now(void);
void delay_ms(uint32_t duration);

void sensor_init(void);
int32_t sensor_wait(void);
int32_t filter_apply(int32_t sample);

void history_add(int32_t temperature);
int32_t history_mean(void);

settings_t *settings_load(void);

void display_init(void);
void display_show(int32_t temperature);

#ifdef __cplusplus
}
#endif

#endif
