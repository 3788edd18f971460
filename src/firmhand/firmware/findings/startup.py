"""Whether a chip can boot, and gets through its start-up."""

import struct
from collections.abc import Iterator

from firmhand.firmware.findings.constructors import constructors_not_run
from firmhand.firmware.findings.endless import endless_loop
from firmhand.firmware.findings.exam import Exam
from firmhand.firmware.findings.polling import stuck_polling
from firmhand.firmware.findings.resets import resets
from firmhand.firmware.findings.results import Finding, Likelihood, NotChecked, Outcome
from firmhand.firmware.scb import RESET, Scb
from firmhand.firmware.thumb.code import read_plain
from firmhand.firmware.vectors import BOOT_ADDRESSES, vector_table_problem
from firmhand.model.text import printable

_BLANK = b"\xff" * 8
# Where bootloaders commonly end.
_OFFSETS = (0x800, 0x2800, *range(0x1000, 0x11000, 0x1000), 0x20000, 0x40000)
_COMPARED_BYTES = 128


def boot_vectors(exam: Exam) -> Iterator[Outcome]:
    flash = exam.memory_map.of_kind("flash")
    if not flash or (boot := flash[0].span.start) not in BOOT_ADDRESSES:
        if exam.is_asked_for:
            yield NotChecked("the boot vectors", "where this chip boots from is not known")
        return
    head = exam.memory.read(boot, 8)
    stack, reset = struct.unpack("<II", head)
    evidence = (f"0x{boot:08x} holds stack pointer 0x{stack:08x} and reset vector 0x{reset:08x}",)
    if misplaced := _linked_elsewhere(exam, boot, head):
        yield Finding(
            "linked_for_another_address",
            Likelihood.CERTAIN,
            misplaced,
            evidence,
            f"Link it for 0x{boot:08x}, or flash it where it is linked, with its bootloader.",
        )
    elif head == _BLANK:
        summary = f"The chip is blank at 0x{boot:08x}, where it boots from"
        yield Finding("blank_chip", Likelihood.CERTAIN, summary, evidence, "Call `program_flash`.")
    elif problem := vector_table_problem(head) or _leads_nowhere(exam, stack, reset):
        yield Finding(
            "bad_vector_table",
            Likelihood.CERTAIN,
            f"The chip cannot boot: {problem}",
            evidence,
            "Check the linker script: the table first and in KEEP, and this chip's flash and RAM.",
        )


def _linked_elsewhere(exam: Exam, boot: int, head: bytes) -> str | None:
    firsts = [file.load_segments[0] for file in exam.built.files if file.load_segments]
    if firsts and all(first.start != boot for first in firsts):
        linked = min(firsts, key=lambda first: first.start)
        if head == _BLANK and exam.program.files:
            return (
                f"The image is linked for 0x{linked.start:08x}, and flash is blank at "
                f"0x{boot:08x}, where the chip boots from: no bootloader starts it"
            )
        if (
            exam.stop is None
            and exam.pc_samples
            and not _is_any_running(exam)
            and exam.program.files
        ):
            return (
                f"The image is linked for 0x{linked.start:08x}, but the core runs other code, from "
                f"0x{boot:08x}: an old firmware, or a bootloader that does not start it"
            )
        if linked.data[:8] == head:
            return f"The image is linked for 0x{linked.start:08x}, but was flashed at 0x{boot:08x}"
    reset = int.from_bytes(head[4:], "little")
    if not vector_table_problem(head) and read_plain(exam.memory, reset & ~3, 8) == _BLANK:
        return (
            f"The reset vector leads to blank flash at 0x{reset & ~1:08x}: the image is linked for "
            "another address, or only a part of it was flashed"
        )
    return None


def flashed_elsewhere(exam: Exam) -> Iterator[Outcome]:
    """An image that is not where it is linked may lie behind a bootloader, put there as a BIN."""
    flash = exam.memory_map.of_kind("flash")
    for file in (each for each in exam.absent if flash and each.load_segments):
        linked = min(file.load_segments, key=lambda segment: segment.start)
        head = linked.data[:_COMPARED_BYTES]
        for at in (flash[0].span.start + offset for offset in _OFFSETS):
            is_candidate = at != linked.start and at in flash[0].span
            if is_candidate and all(
                read_plain(exam.memory, at, length) == head[:length] for length in (8, len(head))
            ):
                yield Finding(
                    "linked_for_another_address",
                    Likelihood.CERTAIN,
                    f"{printable(file.path.name)} is linked for 0x{linked.start:08x}, but was "
                    f"flashed at 0x{at:08x}",
                    (f"its vector table is there, and leads to 0x{head[4:8][::-1].hex()}",),
                    f"Link it for 0x{at:08x}: the origin of flash in the linker script, and VTOR.",
                    ("code_differs",),
                )
                break


def _is_any_running(exam: Exam) -> bool:
    reset = Scb.read(exam.memory).vector(exam.memory, RESET) or 0
    is_ours = any(map(exam.program.image_at, (reset & ~1, *exam.pc_samples)))
    return is_ours or exam.chip.startswith("nrf")  # whose SoftDevice keeps the table and the idling


def _leads_nowhere(exam: Exam, stack: int, reset: int) -> str | None:
    if read_plain(exam.memory, reset & ~1, 2) is None:
        return f"its reset vector leads to 0x{reset & ~1:08x}, where there is no memory"
    if read_plain(exam.memory, stack - 4, 4) is None:
        return f"its initial stack pointer, 0x{stack:08x}, is not at the top of any RAM"
    return None


CHECKS = (
    boot_vectors,
    flashed_elsewhere,
    resets,
    constructors_not_run,
    stuck_polling,
    endless_loop,
)
