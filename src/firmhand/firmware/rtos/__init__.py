"""An RTOS's tasks, read from memory. Each kernel is a package behind the `Kernel` protocol."""

from firmhand.firmware.program import Program
from firmhand.firmware.rtos.freertos import FreeRtos
from firmhand.firmware.rtos.model import Heap, Kernel, Snapshot, Stack, Task, Wait
from firmhand.model.target import Memory

__all__ = ["Heap", "Kernel", "Snapshot", "Stack", "Task", "Wait", "find_kernel"]

_KERNELS = (FreeRtos,)


def find_kernel(memory: Memory, program: Program) -> Kernel | None:
    """By its symbols alone. `memory` must be uncached where the core runs."""
    return next((kind(memory, program) for kind in _KERNELS if kind.is_in(program)), None)
