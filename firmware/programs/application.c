/* Runs behind bootloader.c, and crashes in its own code or in the bootloader's SERVICE. */
#include <stdint.h>

#define UNMAPPED ((volatile uint32_t *)0x6F000000)

volatile uint32_t answer;

__attribute__((noipa)) void work(void)
{
#ifdef SERVICE
    answer = ((uint32_t (*)(volatile uint32_t *))SERVICE)(UNMAPPED);
#else
    answer = *UNMAPPED; /* guilty */
#endif
}

int main(void)
{
    work();
    for (;;) {
    }
}
