/* Starts the application that is linked at APPLICATION, and has a service for it to call. */
#include <stdint.h>

#define VTOR (*(volatile uint32_t *)0xE000ED08)

__attribute__((noipa)) uint32_t boot_service(volatile uint32_t *source)
{
    return *source + 1; /* guilty */
}

int main(void)
{
    const uint32_t *vectors = (const uint32_t *)APPLICATION;
    boot_service(&VTOR);
    VTOR = APPLICATION;
    __asm volatile("msr msp, %0\n bx %1" : : "r"(vectors[0]), "r"(vectors[1]));
}
