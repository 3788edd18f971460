"""Carry out a flash plan. Once begun, it is not cancelled."""

from collections.abc import Callable, Sequence

from firmhand.bench.flash.plan import FlashPlan, read_flash
from firmhand.bench.flash.rescue import Rescue
from firmhand.bench.mcu.mcu import Mcu
from firmhand.model.errors import FirmhandError
from firmhand.model.memory import Segment, Span, differences
from firmhand.model.text import count

Report = Callable[[str, float], None]  # a stage, and how much of it is done


def carry_out(mcu: Mcu, plan: FlashPlan, rescue: Rescue, report: Report) -> None:
    """Leaves the core halted after a reset, with all of the plan read back."""
    memory_map = mcu.connection.memory_map
    mcu.reset_and_halt()  # a running SysTick or DMA can hang the flash algorithm
    try:
        # Read only now: until the halt, the firmware could still have saved a setting there.
        neighbours = read_flash(mcu.probe, memory_map, plan.neighbours, lambda fraction: None)
        saved = rescue.save([*plan.restored, *neighbours])
    except FirmhandError as error:
        raise error.after("The core was reset and is halted; flash is as it was.") from None
    expected = [*plan.wanted, *plan.restored, *neighbours]
    try:
        mcu.memory_changed(plan.sectors)
        if plan.sectors:
            sectors = [_fill(sector, expected) for sector in plan.sectors]
            mcu.probe.program(sectors, lambda fraction: report("writing", fraction))
        spans = [segment.span for segment in expected]
        found = read_flash(mcu.probe, memory_map, spans, lambda done: report("verifying", done))
        _compare(expected, found)
    except FirmhandError as error:
        kept = (
            f" The next flash puts its sectors' other bytes back, from {rescue.path}."
            if saved
            else ""
        )
        raise error.after(
            f"Flash may be partly written, and the core was not restarted.{kept}"
        ) from None
    rescue.settle()
    mcu.reset_and_halt()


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
