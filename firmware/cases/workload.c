/* Varied code for stopping anywhere: newlib's sorting and formatting, switches, alloca, recursion. */
#include <alloca.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cases.h"

struct reading {
    int channel;
    float volts;
};

struct reading readings[6];
static unsigned seed = 1;

INLINED unsigned next_random(void)
{
    seed = seed * 1103515245 + 12345;
    return seed >> 16;
}

static int by_channel(const void *first, const void *second)
{
    return ((const struct reading *)first)->channel - ((const struct reading *)second)->channel;
}

SEPARATE int total(int count, ...)
{
    va_list terms;
    int sum = 0;
    va_start(terms, count);
    while (count--)
        sum += va_arg(terms, int);
    va_end(terms);
    return sum;
}

SEPARATE int fibonacci(int n)
{
    return n < 2 ? n : total(2, fibonacci(n - 1), fibonacci(n - 2));
}

SEPARATE int with_alloca(int length)
{
    char *text = alloca(length + 12);
    snprintf(text, length + 12, "%d", length);
    return strlen(text);
}

SEPARATE int with_large_frame(int index)
{
    volatile int table[300];
    table[index] = fibonacci(2);
    return table[index];
}

SEPARATE int passes_on(int n) { return fibonacci(n + 1); }

INLINED int choose(unsigned way)
{
    switch (way) {
    case 0: return with_alloca(way + 3) + 1;
    case 1: return with_large_frame(way) + 2;
    case 2: return passes_on(2) + 3;
    case 3: return next_random() / (way + sink % 3);
    case 4: return total(3, 1, 2, 3) + 5;
    default: return 6;
    }
}

SEPARATE void SVC_Handler(void) { sink = passes_on(1) + 1; }

SEPARATE void one_round(void)
{
    for (unsigned i = 0; i < 6; i++)
        readings[i] = (struct reading){choose(i) ^ next_random(), i * 0.5f};
    __asm volatile("svc #0" ::: "memory");
    qsort(readings, 3, sizeof *readings, by_channel);
    NO_TAIL_CALL();
}

/* The linker drops this, and leaves its debug information at address 0, over live code. */
#define TEN(statement) statement statement statement statement statement \
                       statement statement statement statement statement
void never_called(void) { TEN(TEN(sink = choose(sink) * next_random();)) }

CASE(healthy)
{
    for (;;)
        one_round();
}
