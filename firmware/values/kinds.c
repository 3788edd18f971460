/* Works for ever on variables of every kind, in ways that make an optimiser move them about. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "kinds.h"

#define KEPT __attribute__((used))

SEPARATE int halve(int number)
{
    return number / 2;
}

volatile uint32_t sink, rounds;
KEPT struct config spare = {.name = "spare"};
KEPT struct config settings = {
    "motor", {{1, MODE_SLOW, 1, -7, 1200}, {2, MODE_OFF, 0, 15, 0}, {13, MODE_FAST, 3, -16, 2047}},
    {0x12345678}, 0.1f, -2.5, -5000000000, true, FLAG_READY | FLAG_ERROR, halve, &spare};
KEPT struct config *cfg = &settings;
KEPT struct header header = {5, 0x7654321F, -123456789012};
KEPT struct packet packet = {3, {7, 8, 9}};
KEPT int16_t grid[2][3] = {{1, 2, 3}, {-4, -5, -6}};
KEPT uint32_t samples[600] = {[1] = 11, [599] = 99};
KEPT const char *greeting = "hello\n\033[2J";
KEPT const char *port_text = (const char *)0x40013804;
KEPT const int limit = 42;
static volatile int count = 100;
int never_used = 5;

static inline int clamp(int value, int low, int high)
{
    int raised = value < low ? low : value;
    sink = raised;
    return raised > high ? high : raised;
}

static inline void accumulate(int *sum, const struct point *by)
{
    *sum += scaled(by->x, 3);
    *sum += scaled(by->y, 5);
}

SEPARATE int distance(struct point from, struct point to)
{
    struct point delta = {to.x - from.x, to.y - from.y};
    int sum = 0;
    accumulate(&sum, &delta);
    return clamp(sum, -1000, 1000);
}

SEPARATE int64_t widen(int64_t total, int step, uint8_t shift)
{
    int64_t wide = (int64_t)step << shift;
    uint64_t mixed = (uint64_t)total ^ (uint64_t)wide;
    sink = scaled((int)mixed & 0xFFF, shift);
    return total + wide;
}

SEPARATE float blend(float first, double second, int weight)
{
    float share = weight / 16.0f;
    double rest = 1.0 - share;
    sink = scaled(weight, 2);
    return first * share + (float)(second * rest);
}

SEPARATE int many(int a, short b, char c, unsigned d, int e, long long f)
{
    const int bias = 17;
    int twice = a * 2, mixed = (b << 3) - c;
    sink = scaled(e, d & 7);
    return scaled(twice + bias, mixed & 15) + (int)f;
}

SEPARATE int sum_of(int how_many, ...)
{
    va_list list;
    int sum = 0;
    va_start(list, how_many);
    for (int index = 0; index < how_many; index++)
        sum += va_arg(list, int);
    va_end(list);
    return sum;
}

SEPARATE int window(unsigned length)
{
    int cells[length];
    for (unsigned index = 0; index < length; index++)
        cells[index] = scaled(index, length);
    return cells[sink % length];
}

SEPARATE unsigned descend(unsigned depth, const pin_t *pin)
{
    pin_t copy = *pin;
    copy.speed += depth;
    if (depth == 0)
        return scaled(copy.speed, copy.trim);
    unsigned below = descend(depth - 1, &copy);
    sink = below;
    return below + copy.pull;
}

SEPARATE int forward(int number, int unused)
{
    (void)unused;
    return scaled(number + 1, 9);
}

SEPARATE int by_size(const void *left, const void *right)
{
    int first = *(const int *)left, second = *(const int *)right;
    return (first > second) - (first < second);
}

SEPARATE int report(const struct config *config, int seed)
{
    char line[24];
    int order[5];
    for (int index = 0; index < 5; index++) {
        int seed = index * 37 % 11;
        order[index] = seed;
    }
    qsort(order, 5, sizeof *order, by_size);
    int length = snprintf(line, sizeof line, "%s %d", config->name, order[seed % 5]);
    return config->filter(length + (int)strtol(line + 6, NULL, 10));
}

SEPARATE void round_done(unsigned round)
{
    rounds = round;
}

int main(void)
{
    __asm volatile("" ::"r"(&header), "r"(&packet), "r"(grid), "r"(samples), "r"(&cfg));
    __asm volatile("" ::"r"(&greeting), "r"(&port_text), "r"(&limit), "r"(&queue));
    for (unsigned round = 1;; round++) {
        int small = round % 50;
        struct point here = {small, -small}, there = {3 * small, 7};
        count++;
        sink = distance(here, there);
        sink = widen(settings.total, small, 33);
        sink = blend(settings.gain, 2.5 * small, small % 16);
        sink = many(small, -3, 'x', round, 55, 1LL << 40 | round);
        sink = sum_of(3, small, 20, 300);
        sink = window(2 + round % 3);
        sink = descend(3, &cfg->pins[round % 3]);
        sink = forward(small, 1234);
        sink = report(cfg, small);
        round_done(round);
    }
}
