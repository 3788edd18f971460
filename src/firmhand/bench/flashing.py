"""Carry out a flash plan. Once begun, it is not cancelled."""

import time
from collections.abc import Callable, Sequence
from pathlib import Path

from firmhand.bench.flash_plan import FlashPlan, read_flash
from firmhand.bench.mcu import Mcu
from firmhand.config.paths import write_atomically
from firmhand.formats.images import as_intel_hex
from firmhand.model.errors import FirmhandError
from firmhand.model.memory import Segment, Span, differences
from firmhand.model.text import count

Report = Callable[[str, float], None]  # a stage, and how much of it is done


def carry_out(mcu: Mcu, plan: FlashPlan, rescue_folder: Path, report: Report) -> None:
    """Leaves the core halted after a reset, with all of the plan read back."""
    memory_map = mcu.connection.memory_map
    mcu.reset_and_halt()  # a running SysTick or DMA can hang the flash algorithm
    try:
        # Read only now: until the halt, the firmware could still have saved a setting there.
        neighbours = read_flash(mcu.probe, memory_map, plan.neighbours, lambda fraction: None)
        rescue = _save_rescue(neighbours, rescue_folder)
    except FirmhandError as error:
        raise error.after("The core was reset and is halted; flash is as it was.") from None
    expected = [*plan.wanted, *neighbours]
    try:
        mcu.memory_changed()
        if plan.sectors:
            sectors = [_fill(sector, expected) for sector in plan.sectors]
            mcu.probe.program(sectors, lambda fraction: report("writing", fraction))
        spans = [segment.span for segment in expected]
        found = read_flash(mcu.probe, memory_map, spans, lambda done: report("verifying", done))
        _compare(expected, found)
    except FirmhandError as error:
        kept = f" The other bytes of its sectors are saved in {rescue}." if rescue else ""
        raise error.after(
            f"Flash may be partly written, and the core was not restarted.{kept}"
        ) from None
    if rescue:
        rescue.unlink()
    mcu.reset_and_halt()


def _save_rescue(neighbours: Sequence[Segment], folder: Path) -> Path | None:
    """Between the erase and the write, this file is the only copy of somebody's calibration."""
    if not any(segment.data.strip(b"\xff") for segment in neighbours):
        return None
    folder.mkdir(exist_ok=True)
    path = folder / f"sector-rest-{time.time_ns() // 1_000_000}.hex"
    write_atomically(path, as_intel_hex(neighbours))
    return path


def _fill(sector: Span, contents: Sequence[Segment]) -> Segment:
    data = bytearray(sector.length)
    for segment in contents:
        if part := segment.span.overlap(sector):
            data[part.start - sector.start : part.end - sector.start] = segment.slice(part)
    return Segment(sector.start, bytes(data))


def _compare(expected: Sequence[Segment], found: Sequence[Segment]) -> None:
    for ours, theirs in zip(expected, found, strict=True):
        if wrong := differences(ours, theirs.data):
            first = Span.at(wrong[0].start, 1)
            raise FirmhandError(
                "verify_failed",
                f"Flash does not read back as written: 0x{first.start:08x} holds "
                f"0x{theirs.slice(first).hex()}, not 0x{ours.slice(first).hex()} "
                f"({count(sum(span.length for span in wrong), 'wrong byte')} in {ours.span}).",
                "Flash again. If it fails at the same place, it is worn or write-protected; "
                "if elsewhere, check the power and lower `clock_hz`.",
            )
