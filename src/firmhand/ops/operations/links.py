"""connect and disconnect"""

from dataclasses import dataclass, replace
from typing import Annotated, Literal

from firmhand.bench.instruments.instrument import Instrument
from firmhand.config.values import AnyCase
from firmhand.model.effects import Effect
from firmhand.model.periods import parse_period_s
from firmhand.model.probe import GENERIC_CHIP, Ability, Connection
from firmhand.model.text import in_quotes
from firmhand.ops.arguments import bad_argument, doc
from firmhand.ops.call import Call, Target
from firmhand.ops.linux.typing_at import find_state
from firmhand.ops.mcu.attaching import attach_to_control, identify
from firmhand.ops.places import take_place
from firmhand.ops.policy.request import Request
from firmhand.ops.registry import BoardName, Result, operation

MAX_CLAIM_S = 24 * 3600

_InstrumentName = Annotated[str | None, doc("In place of `board`.")]


@dataclass(frozen=True)
class Connected(Result):
    probe: str | None
    chip: str | None
    core: str | None
    clock_hz: int | None
    console: str | None
    notes: list[str]
    place: str | None = None

    def text(self) -> str:
        links = []
        if self.probe:
            clock = f" at {self.clock_hz // 1000:,} kHz" if self.clock_hz else ""
            links.append(f"{self.chip} ({self.core}) through {self.probe}{clock}")
        if self.console:
            links.append(f"the console {self.console}")
        headline = [f"Connected to {' and '.join(links)}."] if links else []
        return "\n".join([*headline, *self.notes])


@dataclass(frozen=True)
class InstrumentLinked(Result):
    summary: str

    def text(self) -> str:
        return self.summary


def _instrument(call: Call, board: str | None, name: str | None) -> Instrument | None:
    if board and name:
        raise bad_argument("Give `board` or `instrument`, not both.")
    if name or call.bench.means_instrument(board):
        return call.at(name or board)
    return None


@operation(Effect.CONTROL, chooses_device=True)
def connect(
    call: Call,
    mode: Annotated[
        Literal["attach", "under_reset"],
        AnyCase,
        doc("under_reset reaches a silent chip, but wipes out a crash."),
    ] = "attach",
    *,
    claim: Annotated[
        str | None,
        doc('Bar others from changing it this long, as "15m"; "0" ends it.'),
    ] = None,
    board: BoardName = None,
    instrument: _InstrumentName = None,
) -> Connected | InstrumentLinked:
    """Attach to an instrument, or a board and its console, with no reset or halt. Other calls do
    this by themselves, except after `disconnect`, with a GDB server, which halts it, or for a
    farm's place, which this acquires or queues for."""
    if chosen := _instrument(call, board, instrument):
        if mode != "attach" or claim:
            raise bad_argument("`mode` and `claim` are only for boards.")
        chosen.released = False
        with chosen.using(call.operation, call.deadline) as capabilities:
            chosen.wake.set()
            return InstrumentLinked(f"Connected to {in_quotes(capabilities.identity)}.")
    target = call.on(board)
    claim_s = None if claim is None else _claim_s(claim)
    about_place = take_place(target)
    connected = _connect(target, mode)
    if place := target.board.config.place:
        connected = replace(connected, notes=[*about_place, *connected.notes], place=place.name)
    if claim_s is not None:
        target.board.place.keep_for(claim_s)
        caller = target.call.caller
        target.call.bench.claims.take(target.board.name, caller.name, claim_s, caller.pid)
    return connected


def _claim_s(text: str) -> int:
    try:
        seconds = parse_period_s(text)
    except ValueError as error:
        raise bad_argument(f"`claim` {error}.") from None
    if seconds > MAX_CLAIM_S:
        raise bad_argument(f"A claim lasts at most {MAX_CLAIM_S // 3600} hours; it can be renewed.")
    return seconds


def _connect(target: Target, mode: str) -> Connected:
    board = target.board
    if mode == "under_reset":
        mcu = target.lease()
        target.permit(Request(Effect.CONTROL, "connect under reset"), identify(board))
        board.is_disconnected = False
        mcu.attach(under_reset=True)
        board.set_mark(settled=True, new_line=True)
    board.is_disconnected = False
    if board.place.is_held and not board.config.has_probe and not board.console:
        return Connected(None, None, None, None, None, [])
    if not board.config.has_probe and board.console:
        board.console.open()
        obstacles = find_state(target, log_in=True)
        return Connected(None, None, None, None, board.console.address, obstacles)
    has_halted = attach_to_control(target)
    connection = target.mcu.connection
    board.listen()
    notes = _caveats(connection, board.config.chip, board.config.clock_hz)
    if has_halted:
        notes.append(f"Attaching halted the core, until `resume`; {target.mcu.halt_note}.")
    if board.console and board.console.is_open:
        notes += find_state(target, log_in=True)
    if mode == "under_reset":
        notes.append(f"The chip was reset, and is halted: {target.mcu.halt_note}.")
    console = board.console.address if board.console and board.console.is_open else None
    return Connected(
        str(connection.probe),
        connection.chip,
        connection.which_core,
        connection.clock_hz or None,
        console,
        notes,
    )


def _caveats(connection: Connection, chip: str | None, clock_hz: int) -> list[str]:
    notes = []
    if 0 < connection.clock_hz < clock_hz:
        notes.append(f"The chip did not answer at {clock_hz // 1000:,} kHz: check the wiring.")
    is_inexact = connection.chip == GENERIC_CHIP and chip and chip.lower() != GENERIC_CHIP
    if is_inexact and not connection.memory_map.of_kind("flash"):
        notes.append(f"pyOCD has no exact match for {chip}, so it can be debugged but not flashed.")
    return notes


@dataclass(frozen=True)
class Disconnected(Result):
    left: str | None  # the state that the core was left in
    place: str | None = None
    was_held: bool = False

    def text(self) -> str:
        core = f" The core was left {self.left}." if self.left else ""
        if self.place:
            how = "is released" if self.was_held else "is not held by this project"
            return f"The place {self.place} {how}.{core}"
        return f"The board's probe and console are free for other tools.{core}"


@operation(Effect.CONTROL, chooses_device=True)
def disconnect(
    call: Call, *, board: BoardName = None, instrument: _InstrumentName = None
) -> Disconnected | InstrumentLinked:
    """Free an instrument, or a board's probe, console and place, for other tools, until `connect`.
    A core stays running or halted as it is."""
    if chosen := _instrument(call, board, instrument):
        with chosen.lease(call.operation, call.deadline):
            chosen.released = True
            chosen.let_go("disconnect")
        return InstrumentLinked("It is free for other tools, and its settings are as they were.")
    target = call.on(board)
    place = target.board.place
    place.call_off()
    mcu = target.lease()
    name, was_held = place.config.name if place.config else None, place.is_held
    left = str(mcu.state) if mcu.state else None
    if mcu.halt_needs_link:
        target.permit(Request(Effect.CONTROL, "disconnect, which may start the core"))
        left = f"to its server: {mcu.connection.lacks[Ability.KEEP_HALT]}"
    target.call.bench.claims.take(target.board.name, target.call.caller.name, 0)
    target.board.is_disconnected = True
    target.board.let_go("disconnect")
    if name and (problems := call.bench.holds.sweep(name)):
        raise problems[0].after(
            "The links are closed, but the place may still be held: firmhand keeps trying."
        )
    return Disconnected(left, name, was_held)
