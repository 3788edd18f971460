"""The memory map and peripherals of the STM32F103RC, after its reference manual RM0008."""
