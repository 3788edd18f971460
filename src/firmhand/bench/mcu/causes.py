"""Why a core has stopped by itself, and whether anybody wanted it to."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from firmhand.bench.mcu.arming import Arming
from firmhand.bench.mcu.breakpoints import Breakpoint, Breakpoints
from firmhand.firmware import scb
from firmhand.firmware.accesses import find_access
from firmhand.firmware.program import Place, Program
from firmhand.firmware.thumb.code import Code
from firmhand.firmware.unwind import Frame, unwind
from firmhand.firmware.values import Scope
from firmhand.model.errors import FirmhandError
from firmhand.model.probe import CoreStatus
from firmhand.model.target import Stopped
from firmhand.model.text import printable


@dataclass(frozen=True)
class Change:
    """What set off a watchpoint."""

    old: str | None
    new: str | None
    by: Place | None
    instruction: str | None


@dataclass(frozen=True)
class Cause:
    reason: str  # halt, reset, step, arrived, breakpoint, watchpoint, fault, bkpt or unknown
    summary: str
    breakpoint: int | None = None
    change: Change | None = None
    unentered: int = 0  # inlined calls that begin at the PC, and that are not yet meant


class Judge:
    """For one stop."""

    def __init__(self, stop: Stopped, program: Program, table: Breakpoints, arming: Arming) -> None:
        self._stop, self._program, self._table, self._arming = stop, program, table, arming
        self._pc = stop.register("pc") or 0

    def cause(self, status: CoreStatus) -> Cause | None:
        """None where only an unmet condition stopped it, so that it should go on."""
        if status.stopped_by == "watchpoint":
            return self._watchpoint(status)
        if status.stopped_by == "catch":
            return self._catch()
        if status.stopped_by == "breakpoint" and self._table.at(self._pc):
            return self.breakpoint()
        instruction = Code(self._stop, self._program).at(self._pc)
        if instruction and instruction.operation == "bkpt":
            return Cause("bkpt", f"the firmware's own `{instruction.text}`")
        return Cause("unknown", "a halt that this firmhand did not ask for")

    def breakpoint(self) -> Cause | None:
        def describe(hit: Breakpoint) -> Cause:
            if hit.number:
                return Cause("breakpoint", str(hit), hit.number, unentered=self._depth(hit))
            return Cause("arrived", f"reaching {printable(hit.at)}", unentered=self._depth(hit))

        sp = self._stop.register("sp")
        here = [each for each in self._table.at(self._pc) if each.sp in (None, sp)]
        return self._first_wanted(here, describe)

    def _first_wanted(
        self, candidates: list[Breakpoint], describe: Callable[[Breakpoint], Cause]
    ) -> Cause | None:
        for each in candidates:
            try:
                if each.condition and not self._scope(each).evaluate(each.condition).is_true():
                    continue
                doubt = ""
            except FirmhandError as error:
                doubt = f", whose condition could not be checked: {error.seen.removesuffix('.')}"
            each.hits += 1
            cause = describe(each)
            return replace(cause, summary=cause.summary + doubt)
        return None

    def _depth(self, breakpoint: Breakpoint) -> int:
        return breakpoint.depth_at(self._program, self._pc)

    def _scope(self, breakpoint: Breakpoint) -> Scope:
        frames = self._frames()
        return Scope(self._stop, self._program, frames[self._depth(breakpoint)], frames)

    def _frames(self) -> list[Frame]:
        return unwind(self._stop, self._program).frames

    def _catch(self) -> Cause:
        exception = scb.exception_of(self._stop)
        on, what = ("fault", scb.exception_name(exception)) if exception else ("reset", "a reset")
        caught = next((each for each in self._table.in_force if each.on == on), None)
        if caught:
            caught.hits += 1
        when = "its handler's" if exception else "the"
        return Cause(
            on, f"{what}, caught before {when} first instruction", caught.number if caught else None
        )

    def _watchpoint(self, status: CoreStatus) -> Cause | None:
        watching = [each for each in self._table.in_force if each.span]
        old = {each: each.content for each in watching}
        for each in watching:
            each.look(self._stop)
        hit = [b for b in watching if set(self._arming.watches_of(b)) & set(status.matched)]
        # The marks are lost when the probe has been reopened since.
        hit = hit or [each for each in watching if each.content != old[each]] or watching
        if not hit:
            return Cause("unknown", "a watchpoint that this firmhand did not set")
        return self._first_wanted(hit, lambda each: self._change(each, old[each]))

    def _change(self, watch: Breakpoint, old_content: bytes | None) -> Cause:
        assert watch.span
        code = Code(self._stop, self._program)
        frames = self._frames()
        # An interrupt can slip in between the access and the halt.
        in_new_handler = (
            len(frames) > 1
            and frames[1].interruption
            and frames[0].place
            and not frames[0].place.offset
        )
        found = find_access(code, frames[1 if in_new_handler else 0].call.registers, watch.span)
        old, new = watch.shown(old_content), watch.shown(watch.content)
        instruction, proven = found or (None, False)
        is_store = (
            watch.on == "write"
            or old_content not in (None, watch.content)
            or bool(
                watch.on == "access"
                and instruction
                and instruction.access
                and instruction.access.is_store
            )
        )
        value = _values(old, new, is_store=is_store)
        by = self._program.place(instruction.address) if instruction else None
        verb = "written" if is_store and watch.on != "read" else "read"
        if instruction:
            nearest = "" if proven or instruction.end == self._pc else "probably "
            who = f"{nearest}by {by} (`{instruction.text}`)"
        else:
            who = "just before the core got here"
        change = Change(old, new, by, instruction.text if instruction else None)
        return Cause("watchpoint", f"{watch}: {value}, {verb} {who}", watch.number, change)


def _values(old: str | None, new: str | None, *, is_store: bool) -> str:
    if new is None:
        return "a register that was not read"
    if old is None:
        return f"now {new} (it was hit before its old value could be read)"
    if old != new:
        return f"{old} -> {new}"
    return f"still {new}" if is_store else new
