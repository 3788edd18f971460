"""Carry out a flash plan. Once begun, it is not cancelled."""

from collections.abc import Callable, Sequence

from firmhand.bench.flash.plan import FlashPlan, read_flash, sectors_under
from firmhand.bench.mcu.mcu import Mcu
from firmhand.drivers.probes.core_state import garbled
from firmhand.model.errors import FirmhandError
from firmhand.model.memory import Segment, Span, differences, merged
from firmhand.model.text import count

Report = Callable[[str, float], None]  # a stage, and how much of it is done


def carry_out(mcu: Mcu, plan: FlashPlan, report: Report) -> None:
    """Leaves the core halted after a reset, with all of the plan read back."""
    memory_map = mcu.connection.memory_map
    mcu.reset_and_halt()  # a running SysTick or DMA can hang the flash algorithm
    try:
        # Read only now: until the halt, the firmware could still have saved a setting there.
        neighbours = read_for_keeping(mcu, plan.neighbours)
        saved = mcu.rescue.save([*plan.restored, *neighbours], memory_map)
        mcu.unfinished_flash.begin(plan.sectors)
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
        mcu.probe.confirm()
        _compare(expected, found)
    except FirmhandError as error:
        kept = (
            f" The next flash puts its sectors' other bytes back, from {mcu.rescue.path}."
            if saved
            else ""
        )
        raise error.after(
            f"Flash may be partly written, and the firmware needs a reset to run.{kept}"
        ) from None
    settle(mcu, plan)
    try:
        mcu.reset_and_halt()
    except FirmhandError as error:
        raise error.after("Flash was written and read back, but not started.") from None


def settle(mcu: Mcu, plan: FlashPlan) -> None:
    """Flash is known to hold all of the plan, so what an earlier failure did there is undone."""
    mcu.probe.confirm()
    mcu.rescue.settle()
    spans = [segment.span for segment in (*plan.wanted, *plan.restored)]
    sound = merged(s for span in spans for s in sectors_under(span, mcu.connection.memory_map))
    mcu.unfinished_flash.settle(lambda span: not any(span.without(sound)))


def read_for_keeping(mcu: Mcu, spans: Sequence[Span]) -> list[Segment]:
    """Twice, since there will be no other copy, and reading back cannot tell that it was wrong."""
    first, second = (
        read_flash(mcu.probe, mcu.connection.memory_map, spans, lambda fraction: None)
        for _ in range(2)
    )
    mcu.probe.confirm()
    if first != second:
        raise garbled("the same flash reads differently twice")
    return first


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
