/* The latest readings, newest first. */
#include <assert.h>
#include <stdlib.h>

#include "app.h"

#define KEPT 5

typedef struct reading {
    struct reading *older;
    uint32_t taken_at;
    int32_t temperature;
    int32_t change;
} reading_t;

static reading_t *newest;
static int count;

static void drop_oldest(void)
{
    reading_t **link = &newest;
    while ((*link)->older)
        link = &(*link)->older;
    free(*link);
    *link = NULL;
    count--;
}

void history_add(int32_t temperature)
{
    assert(temperature > -4000 && temperature < 12500);
    reading_t *reading = malloc(sizeof *reading);
    reading->older = newest;
    reading->taken_at = tick_now();
    reading->temperature = temperature;
    reading->change = newest ? temperature - newest->temperature : 0;
    newest = reading;
    if (++count > KEPT)
        drop_oldest();
}

static int32_t total_from(const reading_t *reading)
{
    if (!reading)
        return 0;
    return reading->temperature + total_from(reading->older);
}

int32_t history_mean(void)
{
    if (count == 0)
        return 0;
    return total_from(newest) / count;
}
