/* Overflows of a stack of STACK_BYTES that cannot be unwound without reading all of it. */
#include "cases.h"

#define GUARD_BYTES 256

void protect_from_writes(const void *start, unsigned log2_size);
void enter_task(void (*task)(void), uint32_t *top, void (*end)(void));
void prvTaskExitError(void);
void fill(char *buffer, int length);

__attribute__((aligned(GUARD_BYTES))) static uint32_t deep_stack[(GUARD_BYTES + STACK_BYTES) / 4];

static void start_guarded(void (*task)(void))
{
    protect_from_writes(deep_stack, 8);
    enter_task(task, deep_stack + sizeof deep_stack / 4, prvTaskExitError);
}

SEPARATE uint32_t parse_value(uint32_t seed);

SEPARATE uint32_t parse_list(uint32_t seed) { return parse_value(seed) + sink; }

SEPARATE uint32_t parse_object(uint32_t seed)
{
    volatile uint32_t key[4];
    key[0] = parse_value(seed);
    return key[0];
}

/* As a parser does on nested input, it calls one or the other in no fixed order. */
SEPARATE uint32_t parse_value(uint32_t seed)
{
    seed = seed * 1664525 + 1013904223;
    return (seed >> 31 ? parse_list(seed) : parse_object(seed)) + sink;
}

SEPARATE void parser_task(void) { sink = parse_value(1); }

CASE(irregular_recursion) { start_guarded(parser_task); }

SEPARATE void render_page(void)
{
    char page[STACK_BYTES + GUARD_BYTES / 2];
    fill(page, 1);
    NO_TAIL_CALL();
}

SEPARATE void display_task(void)
{
    render_page();
    NO_TAIL_CALL();
}

CASE(huge_local) { start_guarded(display_task); }
