"""Whether a chip can boot, and whether it stays up."""

import statistics
import struct
from collections.abc import Iterator
from itertools import pairwise

from firmhand.firmware.findings.exam import Exam
from firmhand.firmware.findings.polling import stuck_polling
from firmhand.firmware.findings.results import Fact, Finding, Likelihood, NotChecked, Outcome
from firmhand.firmware.scb import RESET, Scb
from firmhand.firmware.thumb.code import read_plain
from firmhand.firmware.vectors import BOOT_ADDRESSES, vector_table_problem
from firmhand.firmware.vendors import family_of
from firmhand.model.text import count

_BLANK = b"\xff" * 8
_CATCH_IT = (
    '`set_breakpoint` with on="fault" stops at a crash before the reset; otherwise `diagnose` with '
    "halt=true, just before one is due, shows where it hangs."
)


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


def resets(exam: Exam) -> Iterator[Outcome]:
    peripherals = exam.peripherals
    family = family_of(exam.chip, peripherals.device) if peripherals else None
    causes = family.reset_causes(peripherals) if family and peripherals else []
    watchdog = next((cause for cause in causes if cause.is_watchdog), None)
    flags = tuple(cause.evidence for cause in causes)
    if family is None:
        yield NotChecked("why it was last reset", "this chip's reset flags are not known")
    if len(exam.resets) > 1:
        gaps = [a.seconds_ago - b.seconds_ago for a, b in pairwise(exam.resets)]
        named = watchdog or next((c for c in causes if "software" in c.name.lower()), None)
        yield Finding(
            "reset_loop",
            Likelihood.CERTAIN if len(exam.resets) > 2 else Likelihood.LIKELY,
            "The chip keeps resetting" + (f", by {named.name}" if named else ""),
            (
                f"{count(len(exam.resets), 'reset')} seen, {statistics.median(gaps):.2g} s apart",
                *flags,
            ),
            _CATCH_IT,
        )
    elif watchdog and (exam.resets or not exam.was_watched):
        when = (
            f"{exam.resets[-1].seconds_ago:.1f} s ago"
            if exam.resets
            else "since its reset flags were last cleared or it was powered up"
        )
        summary = f"The chip has been reset by {watchdog.name}, {when}"
        yield Finding("watchdog_reset", Likelihood.LIKELY, summary, flags, _CATCH_IT)
    elif exam.resets:
        yield Finding(
            "unexpected_reset",
            Likelihood.POSSIBLE,
            f"The chip was reset {exam.resets[-1].seconds_ago:.1f} s ago, and not by firmhand",
            flags or ("no reset flag is known to be set; firmware often clears them",),
            f"If nobody meant that: {_CATCH_IT}",
        )
    elif watchdog:
        yield Fact(f"{watchdog.evidence}, but from before firmhand's own last reset of the chip.")
    elif family and not causes and not exam.was_watched:
        yield NotChecked(
            "resets before firmhand attached",
            'the firmware has cleared the reset flags; `wait_for` with event="reset" sees the next',
        )
    elif causes and exam.is_asked_for:
        yield Fact(f"Reset flags: {', '.join(cause.name for cause in causes)}.")


CHECKS = (boot_vectors, resets, stuck_polling)
