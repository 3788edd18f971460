"""An operation's way to the RTOS, and to the registers of the task that it was asked about."""

from typing import Annotated

from pydantic import Field

from firmhand.firmware.rtos import Kernel, find_kernel
from firmhand.firmware.rtos.choosing import choose_task
from firmhand.model.errors import FirmhandError
from firmhand.model.target import Stopped
from firmhand.ops.subject import Subject

TaskName = Annotated[str | None, Field(min_length=1, description="RTOS task name or number.")]


def kernel_of(subject: Subject, stop: Stopped | None) -> Kernel:
    firmware = subject.firmware()
    if kernel := find_kernel(stop or subject.memory, firmware.program):
        return kernel
    if firmware.warning:
        raise firmware.mismatch_error()
    if not firmware.program.files:
        raise next(iter(firmware.candidates.problems), None) or FirmhandError(
            "no_elf",
            "Tasks are found through the ELF, and none is set.",
            "Set `elf` with `configure`.",
        )
    raise FirmhandError(
        "no_rtos",
        "The ELF has no symbols of FreeRTOS, the one RTOS that firmhand reads.",
        "If the firmware has it, set `elf` to a file that has not been stripped.",
    )


def stop_of(subject: Subject, task: str | None) -> Stopped:
    """The halted core, or one of its tasks."""
    stop = subject.stopped()
    if task is None:
        return stop
    kernel = kernel_of(subject, stop)
    return kernel.context(choose_task(kernel.snapshot(stop), task), stop)
