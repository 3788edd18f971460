"""How large each task's stack is, and how much of it has never been used."""

from contextlib import suppress
from dataclasses import replace

from firmhand.firmware.rtos.freertos.heap import Allocator
from firmhand.firmware.rtos.freertos.variables import (
    Variables,
    address_of,
    number,
    optional_number,
)
from firmhand.firmware.rtos.model import Stack
from firmhand.firmware.values import Value
from firmhand.model.errors import Unreadable
from firmhand.model.memory import Span

MAX_STACK_BYTES = 256 << 10
_FILL = b"\xa5"
_CHUNK_BYTES = 256
_PROOF_OF_FILLING_BYTES = 16
_ALIGNMENT = 8


def measure_stacks(variables: Variables, pointers: dict[int, int | None]) -> dict[int, Stack]:
    """`pointers` has each task's stack pointer, where that is known."""
    stacks = {
        task: _measure(variables, variables.whole(variables.task_type, task), sp)
        for task, sp in pointers.items()
    }
    # Only some configurations fill a new stack. In the others, finding no fill means nothing.
    if any((each.never_used_bytes or 0) >= _PROOF_OF_FILLING_BYTES for each in stacks.values()):
        return stacks
    return {task: replace(stack, never_used_bytes=None) for task, stack in stacks.items()}


def _measure(variables: Variables, block: Value, sp: int | None) -> Stack:
    limit = number(block, "pxStack")
    size = _size(variables, block, limit)
    # With MPU wrappers, a system call runs on a stack inside the control block.
    is_own = sp is not None and sp not in Span.at(address_of(block), block.size + 1)
    free_now = sp - limit if sp is not None and is_own else None
    if free_now is not None and abs(free_now) > MAX_STACK_BYTES:
        free_now = None
    return Stack(limit, size, _filled_bytes(variables, limit, size or MAX_STACK_BYTES), free_now)


def _size(variables: Variables, block: Value, limit: int) -> int | None:
    if (last := optional_number(block, "pxEndOfStack")) is not None:
        size = last + _ALIGNMENT - limit  # the kernel rounds it down
        return size if 0 < size <= MAX_STACK_BYTES else None
    if size_in_heap := Allocator(variables).size_of(limit):
        return size_in_heap
    array = variables.scope.program.symbol_at(limit)
    return array.size if array and array.address == limit else None


def _filled_bytes(variables: Variables, limit: int, size: int) -> int | None:
    """In whole words, as uxTaskGetStackHighWaterMark counts."""
    filled = 0
    with suppress(Unreadable):
        while filled < size:
            chunk = variables.look.read(limit + filled, min(_CHUNK_BYTES, size - filled))
            rest = chunk.lstrip(_FILL)
            filled += len(chunk) - len(rest)
            if rest:
                break
        return filled - filled % 4
    return None
