"""FreeRTOS V9 to V11 on one Cortex-M core. Layouts come from DWARF, and contexts from the code."""

from firmhand.firmware.rtos.freertos.kernel import FreeRtos

__all__ = ["FreeRtos"]
