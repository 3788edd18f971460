"""The checks that need an RTOS, by symptom. Each yields nothing for firmware without one."""

from collections.abc import Callable, Iterable, Iterator

from firmhand.firmware.findings.exam import Check, Exam
from firmhand.firmware.findings.results import NotChecked, Outcome
from firmhand.firmware.findings.rtos.creation import failed_creations
from firmhand.firmware.findings.rtos.interrupts import urgent_interrupts
from firmhand.firmware.findings.rtos.memory import heap, task_stacks
from firmhand.firmware.findings.rtos.scheduling import scheduling
from firmhand.firmware.rtos import Kernel, find_kernel
from firmhand.model.errors import FirmhandError

_OF_THE_FIRMWARE = ("no_debug_information", "unsupported_rtos", "unreadable_memory")


def _with_kernel(what: str, check: Callable[[Exam, Kernel], Iterable[Outcome]]) -> Check:
    def run(exam: Exam) -> Iterator[Outcome]:
        if kernel := find_kernel(exam.stop or exam.memory, exam.program):
            try:
                yield from check(exam, kernel)
            except FirmhandError as error:
                if error.code not in _OF_THE_FIRMWARE:
                    raise
                yield NotChecked(f"{kernel.name}'s {what}", error.seen.removesuffix("."))

    return run


_SCHEDULING = _with_kernel("tasks", scheduling)
_STACKS = _with_kernel("task stacks", task_stacks)
_HEAP = _with_kernel("heap", heap)
_CREATION = _with_kernel("tasks", failed_creations)
_INTERRUPTS = _with_kernel("interrupt priorities", urgent_interrupts)

OF_A_CRASH = (_STACKS, _HEAP)
CHECKS: dict[str, tuple[Check, ...]] = {
    "rtos": (_SCHEDULING, _STACKS, _HEAP, _CREATION, _INTERRUPTS),
    "stack": (_STACKS,),
    "memory": (_HEAP, _CREATION),
    "interrupt": (_INTERRUPTS,),
}
