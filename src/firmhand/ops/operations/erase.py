"""erase_flash"""

from dataclasses import dataclass
from typing import Annotated

from firmhand.bench.flash.plan import erased, flash_of, sectors_under
from firmhand.firmware.vectors import vector_table_problem
from firmhand.model.effects import Effect
from firmhand.model.groups import MCU
from firmhand.model.memory import Span
from firmhand.model.text import count
from firmhand.ops.arguments import (
    AT,
    Length,
    Location,
    bad_argument,
    doc,
)
from firmhand.ops.call import Target
from firmhand.ops.mcu.attaching import attach_to_control
from firmhand.ops.mcu.flash_steps import (
    carry_out,
    flash_request,
    leave_as_it_is,
    main_flash,
    plan_segments,
    ranges_text,
    why_unchecked,
)
from firmhand.ops.mcu.locations import locate
from firmhand.ops.registry import Result, operation
from firmhand.ops.subject import Live


@dataclass(frozen=True)
class Erased(Result):
    ranges: list[Span]
    sectors_erased: int
    kept_bytes: int

    def text(self) -> str:
        if not self.sectors_erased:
            return f"{ranges_text(self.ranges)} is blank already; nothing was changed."
        kept = f", keeping their other {self.kept_bytes:,} bytes" if self.kept_bytes else ""
        return (
            f"Erased {ranges_text(self.ranges)}: {count(self.sectors_erased, 'sector')} held "
            f"data{kept}. Read back."
        )


@operation(Effect.FLASH, groups=MCU)
def erase_flash(
    target: Target,
    at: Annotated[Location | None, AT] = None,
    length: Annotated[Length | None, doc("In bytes.")] = None,
    *,
    all: Annotated[bool, doc("All flash but UICR, OTP and option bytes.")] = False,
) -> Erased:
    """Erase exactly this range of flash. The firmware restarts."""
    if (at is None or length is None) != all or (all and (at or length)):
        raise bad_argument(
            "Give both `at` and `length`, or else `all` alone.",
            "A missing range never means everything.",
        )
    attach_to_control(target)
    chip = target.board.config.chip or ""
    flash = flash_of(target.mcu.connection, chip)
    mcu = target.mcu
    main = main_flash(mcu.connection, chip, mcu.probe)
    spans = [locate(Live(target), at, to_change=True).span(length)] if at and length else main
    plan = plan_segments(target, [part for span in spans for part in erased(span, flash)])
    touched = [s for span in spans for s in sectors_under(span, mcu.connection.memory_map)]
    whole = not any(rest for span in main for rest in span.without(touched))
    why = "it erases the whole chip" if whole else why_unchecked(target, plan)
    target.permit(flash_request(f"erase {ranges_text(spans)}", plan, why))
    if plan.sectors:
        was_running = target.mcu.state is not None and target.mcu.state.run != "halted"
        carry_out(target, plan)
        still_boots = not vector_table_problem(target.mcu.probe.read(main[0].start, 8))
        if was_running and still_boots:
            target.run_from_reset()
    else:
        leave_as_it_is(target, plan)
    return Erased(spans, len(plan.sectors), sum(span.length for span in plan.neighbours))
