/* A program of cases: it reads a case's name from the UART, prints what happened, and resets. */
#ifndef CASES_H
#define CASES_H

#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include "board.h"

#define REGISTER(address) (*(volatile uint32_t *)(address))
#define SYST_CSR REGISTER(0xE000E010)
#define SYST_RVR REGISTER(0xE000E014)
#define SYST_CVR REGISTER(0xE000E018)
#define NVIC_ISER(n) REGISTER(0xE000E100 + 4 * (n))
#define NVIC_ISPR REGISTER(0xE000E200)
#define NVIC_PRIORITY ((volatile uint8_t *)0xE000E400)
#define ICSR REGISTER(0xE000ED04)
#define VTOR REGISTER(0xE000ED08)
#define AIRCR REGISTER(0xE000ED0C)
#define CCR REGISTER(0xE000ED14)
#define SHCSR REGISTER(0xE000ED24)
#define CFSR REGISTER(0xE000ED28)
#define HFSR REGISTER(0xE000ED2C)
#define BFAR REGISTER(0xE000ED38)
#define AIRCR_KEY 0x05FA0000
#define UNMAPPED 0x70000000

#define BARRIER() __asm volatile("dsb\n isb" ::: "memory")
#define SPECIAL(name) ({ uint32_t v; __asm volatile("mrs %0, " #name : "=r"(v)); v; })
#define SET_SPECIAL(name, v) __asm volatile("msr " #name ", %0" ::"r"(v) : "memory")

typedef struct {
    const char *name;
    void (*run)(void);
} case_t;

#define CASE(function) {#function, function}

static void say(const char *format, uint32_t value)
{
    char text[48];
    snprintf(text, sizeof text, format, value);
    board_print(text);
    board_putc(' ');
}

static void finish(void)
{
    AIRCR = AIRCR_KEY | 1 << 2;
    for (;;) {
    }
}

static void run_one(const case_t *cases, size_t count)
{
    char name[48] = "";
    board_print("ready\n");
    for (size_t length = 0; length < sizeof name - 1;) {
        int c = board_getc();
        if (c == '\n')
            break;
        if (c >= 0)
            name[length++] = (char)c;
    }
    for (size_t i = 0; i < count; i++)
        if (strcmp(cases[i].name, name) == 0)
            cases[i].run();
    finish();
}

#define MAIN(...) \
    int main(void) \
    { \
        static const case_t cases[] = {__VA_ARGS__}; \
        run_one(cases, sizeof cases / sizeof *cases); \
    }

#endif
