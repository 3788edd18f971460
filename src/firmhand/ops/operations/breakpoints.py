"""set_breakpoint and clear_breakpoints"""

from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from firmhand.bench.mcu.breakpoints import WATCHES, Breakpoint, On
from firmhand.bench.mcu.live import CachedMemory
from firmhand.config.values import AnyCase
from firmhand.firmware.unwind import unwind
from firmhand.firmware.values import parse
from firmhand.model.effects import Effect
from firmhand.model.errors import FirmhandError
from firmhand.model.groups import MCU
from firmhand.model.probe import Ability
from firmhand.model.text import count, printable
from firmhand.ops.arguments import Commas, Count, Length, Location, bad_argument, doc
from firmhand.ops.call import Target
from firmhand.ops.mcu.viewpoint import names_only_peripherals
from firmhand.ops.registry import Result, operation
from firmhand.ops.subject import Live

MAX_BREAKPOINTS = 64


def resolve(target: Target, breakpoint: Breakpoint) -> None:
    """A wrong ELF would put it anywhere, so a name needs all of flash to match."""
    mcu = target.mcu
    mcu.require_readable()
    firmware = mcu.firmware()
    texts = [breakpoint.at if breakpoint.is_by_symbol else "", breakpoint.condition or ""]
    is_in_code = breakpoint.on == "execute" and breakpoint.is_by_symbol
    if is_in_code or not all(names_only_peripherals(Live(target), t) for t in texts if t):
        firmware.confirm_whole(mcu.probe)
        if firmware.warning:
            raise firmware.mismatch_error()
        if not firmware.program.files:
            raise FirmhandError(
                "no_elf",
                "Without an ELF there are no names.",
                "Set `elf` with `configure`, or give an address.",
            )
    mcu.breakpoints.follow(firmware, mcu.probe)
    frame = unwind(mcu.stopped(), firmware.program).frames[0] if mcu.is_halted else None
    breakpoint.resolve(mcu.stopped() if frame else CachedMemory(mcu.probe), firmware.program, frame)
    breakpoint.check_condition(CachedMemory(mcu.probe), firmware.program)


@dataclass(frozen=True)
class Listed:
    number: int
    on: str
    summary: str
    addresses: list[int]
    hits: int

    @classmethod
    def of(cls, each: Breakpoint) -> "Listed":
        where = str(each.span) if each.span else ", ".join(f"0x{at:08x}" for at in each.addresses)
        remarks = [where, each.remark, count(each.hits, "hit") if each.hits else ""]
        details = (
            f"NOT in force: {each.problem}" if each.problem else "; ".join(filter(None, remarks))
        )
        addresses = [each.span.start] if each.span else list(each.addresses)
        return cls(
            each.number,
            each.on,
            f"{each} ({details})" if details else str(each),
            addresses,
            each.hits,
        )


@dataclass(frozen=True)
class BreakpointSet(Result):
    breakpoint: Listed
    notes: list[str]

    def text(self) -> str:
        return "\n".join([f"Set {self.breakpoint.summary}.", *self.notes])


@operation(Effect.CONTROL, groups=MCU)
def set_breakpoint(
    target: Target,
    at: Annotated[Location | None, doc("A function, file.c:42, address or variable.")] = None,
    *,
    on: Annotated[On, AnyCase, doc("fault and reset need no `at`.")] = "execute",
    condition: Annotated[
        str | None,
        Field(max_length=1000),
        doc("In C. Each check halts briefly."),
    ] = None,
    length: Annotated[Length | None, doc("Bytes to watch. Default: the variable's, or 4.")] = None,
) -> BreakpointSet:
    """Stop the core at a place, on access to a variable, or on a fault or reset. Lasts through
    resets and new builds."""
    is_catch = on in ("fault", "reset")
    if is_catch == (at is not None) or (is_catch and condition):
        raise bad_argument(f'on="{on}" takes no `at` or `condition`.' if is_catch else "Give `at`.")
    if length and on not in WATCHES:
        raise bad_argument('`length` is for a watchpoint, such as on="write".')
    if condition:
        parse(condition)
    new = Breakpoint(on, (at or "").strip(), condition or None, length)
    resolve(target, new)
    mcu, table = target.mcu, target.mcu.breakpoints
    for old in table.lasting:
        if (old.on, old.addresses, old.span, old.condition) == (
            on,
            new.addresses,
            new.span,
            new.condition,
        ):
            return BreakpointSet(Listed.of(old), ["It was set already."])
    if len(table.lasting) >= MAX_BREAKPOINTS:
        raise bad_argument(f"A board can have {MAX_BREAKPOINTS} breakpoints.")
    mcu.arming.check([*table.in_force, new])
    target.control(f"have the core halt on {on}" + (f" of {printable(new.at)}" if at else ""))
    table.give_number(new)
    table.all.append(new)
    kept = f"It is kept as number {new.number}, and is in force whenever the chip can be reached."
    is_paused = not (mcu.is_halted or mcu.can(Ability.ARM_RUNNING))
    try:
        mcu.arm()
    except FirmhandError as error:
        if error.code == "disk_full":  # so it has not reached the core
            table.all.remove(new)
            mcu.arm()
            raise
        raise error.after(kept) from None
    target.call.changed = kept
    mcu.start_watching(new)
    pause = ["The core was halted for a moment to set it, as this back end needs."] * is_paused
    return BreakpointSet(Listed.of(new), [*_notes(target, new), *pause])


def _notes(target: Target, new: Breakpoint) -> list[str]:
    mcu = target.mcu
    program = mcu.firmware().program
    notes = [
        f"  0x{address:08x} {program.place(address)}"
        + (" (a BKPT in RAM)" if mcu.arming.is_software(address) else "")
        for address in new.addresses
    ]
    if (value := new.shown(new.content)) is not None:
        notes.append(f"It is {value} now. DMA does not set off a watchpoint.")
    sp = mcu.stopped().register("sp") if mcu.is_halted else None
    if (
        new.span
        and new.value
        and sp
        and sp <= new.span.start
        and not program.symbol_at(new.span.start)
    ):
        notes.append(
            "If that is on the stack, others will use its address once its function returns."
        )
    if not mcu.halt_note.startswith(("watchdogs are frozen", "the watchdog is")):
        notes.append(f"Once it stops, {mcu.halt_note}.")
    return notes


@dataclass(frozen=True)
class BreakpointsCleared(Result):
    cleared: list[Listed]
    remaining: list[Listed]
    note: str = ""

    @property
    def ok(self) -> bool:
        return not self.note

    def text(self) -> str:
        lines = [f"Cleared {each.summary}." for each in self.cleared] or [
            "There was no breakpoint."
        ]
        lines += [f"Still set: {each.summary}" for each in self.remaining]
        return "\n".join(filter(None, [*lines, self.note]))


@operation(Effect.CONTROL, groups=MCU, idempotent=True)
def clear_breakpoints(
    target: Target,
    numbers: Annotated[list[Count] | None, Commas, doc("As `status` lists them.")] = None,
    *,
    at: Annotated[Location | None, doc("As it was set.")] = None,
) -> BreakpointsCleared:
    """Remove breakpoints and watchpoints, by default all. A halted core stays halted."""
    mcu = target.lease()
    lasting = mcu.breakpoints.lasting
    chosen = [
        each
        for each in lasting
        if (numbers is None and at is None) or each.number in (numbers or ()) or each.at == at
    ]
    if set(numbers or ()) - {each.number for each in chosen} or (
        at and at not in [each.at for each in chosen]
    ):
        raise FirmhandError(
            "unknown_breakpoint",
            "Not all of those are set.",
            f"These are: {'; '.join(map(str, lasting)) or 'none'}.",
        )
    if mcu.link.probe:
        mcu.observe()  # a stop that has just happened is judged while its breakpoint is known
    if chosen and mcu.link.probe and not (mcu.is_halted or mcu.can(Ability.ARM_RUNNING)):
        target.control("halt the core for a moment, to remove breakpoints")
    for each in chosen:
        mcu.breakpoints.all.remove(each)
    note = ""
    try:
        if mcu.link.probe and (chosen or mcu.can(Ability.ARM_RUNNING)):
            mcu.arm()
            mcu.outrun_removed()
        elif chosen and mcu.has_left_traps:
            mcu = target.mcu  # attaching takes them out
    except FirmhandError as error:
        mcu.drop_if_lost(error)
        if mcu.link.probe or not chosen:
            raise
        note = f"But the chip may still stop there, until a call reaches it again. {error.seen}"
    remaining = mcu.breakpoints.lasting
    return BreakpointsCleared(
        [Listed.of(each) for each in chosen], [Listed.of(each) for each in remaining], note
    )
