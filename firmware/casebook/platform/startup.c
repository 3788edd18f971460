#include "chip.h"

typedef void (*handler_t)(void);

extern uint32_t _sidata[], _sdata[], _edata[], _sbss[], _ebss[], _estack[];
extern const handler_t vectors[];

int main(void);
void __libc_init_array(void);

void _init(void) {}

void SystemInit(void)
{
    SCB->VTOR = (uint32_t)vectors;
    SCB->CCR |= DIV_0_TRP;
}

void Reset_Handler(void)
{
    SystemInit();
    for (uint32_t *from = _sidata, *to = _sdata; to < _edata;)
        *to++ = *from++;
    for (uint32_t *to = _sbss; to < _ebss;)
        *to++ = 0;
    __libc_init_array();
    main();
    for (;;) {
    }
}

void Default_Handler(void)
{
    for (;;) {
    }
}

#define WEAK __attribute__((weak, alias("Default_Handler")))
void NMI_Handler(void) WEAK;
void HardFault_Handler(void) WEAK;
void SVC_Handler(void) WEAK;
void PendSV_Handler(void) WEAK;
void SysTick_Handler(void) WEAK;
void TIM2_IRQHandler(void) WEAK;
void TIM4_IRQHandler(void) WEAK;

__attribute__((section(".isr_vector"), used)) const handler_t vectors[16 + 60] = {
    [0] = (handler_t)_estack,
    [1] = Reset_Handler,
    [2] = NMI_Handler,
    [3] = HardFault_Handler,
    [4 ... 6] = Default_Handler,
    [11] = SVC_Handler,
    [14] = PendSV_Handler,
    [15] = SysTick_Handler,
    [16 ... 16 + 27] = Default_Handler,
    [16 + TIM2_IRQn] = TIM2_IRQHandler,
    [16 + 29] = Default_Handler,
    [16 + TIM4_IRQn] = TIM4_IRQHandler,
    [16 + 31 ... 16 + 59] = Default_Handler,
};
