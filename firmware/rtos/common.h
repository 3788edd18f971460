#ifndef COMMON_H
#define COMMON_H

#include <stdint.h>

#include "FreeRTOS.h"
#include "board.h"
#include "event_groups.h"
#include "queue.h"
#include "semphr.h"
#include "task.h"

#define SEPARATE __attribute__((noinline))
#define STACK_WORDS 96
#define A_LONG_TIME 60000

static inline TaskHandle_t start(TaskFunction_t code, const char *name, UBaseType_t priority)
{
    TaskHandle_t task = NULL;
    xTaskCreate(code, name, STACK_WORDS, NULL, priority, &task);
    return task;
}

#endif
