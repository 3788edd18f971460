"""monitor"""

from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from firmhand.bench import waiting
from firmhand.bench.monitors.expression import ExpressionMonitor
from firmhand.bench.monitors.monitor import Monitor
from firmhand.bench.monitors.swo import SwoMonitor
from firmhand.config.values import OneOrMany
from firmhand.firmware.values.syntax import parse, uses_elf
from firmhand.formats.scvd import read_scvd
from firmhand.model.effects import Effect
from firmhand.model.errors import FirmhandError
from firmhand.model.events import Event, Source, stream_of
from firmhand.model.probe import Ability
from firmhand.model.text import printable, suggestion
from firmhand.ops.arguments import Length, PathText, Quantity, bad_argument, doc
from firmhand.ops.call import Call, Target
from firmhand.ops.events import quoted
from firmhand.ops.instruments import monitoring as instrument_monitoring
from firmhand.ops.mcu import monitoring
from firmhand.ops.mcu.viewpoint import require_elf
from firmhand.ops.operations.values import Expression
from firmhand.ops.registry import BoardName, Result, operation
from firmhand.ops.subject import Live

MAX_SCVD_FILES = 64
_LINES_SHOWN = 10
_SLOWEST_CORE_HZ = 2000


@dataclass(frozen=True)
class Monitored(Result):
    source: str
    on: bool
    status: str
    output: list[Event]  # the last of what was waiting
    cursor: int

    def text(self) -> str:
        if not self.on:
            return f"{self.source}: {self.status}."
        return "\n".join(
            [
                f"Monitoring {self.source}: {self.status.removesuffix('.')}.",
                *map(quoted, self.output),
                f"(`timeline` and `wait_for` have its lines; continue with since={self.cursor})",
            ]
        )


@operation(Effect.CONTROL, chooses_device=True, harmless=True, idempotent=True)
def monitor(
    call: Call,
    source: Annotated[
        Expression,
        doc("rtt, swo, evr (Event Recorder), a C expression, an instrument, or psu.ch1.current."),
    ],
    *,
    on: bool = True,
    core_hz: Annotated[Length | None, doc("For swo: the core clock.")] = None,
    scvd: Annotated[
        list[PathText] | None,
        Field(max_length=MAX_SCVD_FILES),
        OneOrMany,
        doc("For evr: .scvd files."),
    ] = None,
    threshold: Annotated[Quantity | None, doc("A reading that crosses it is an event.")] = None,
    interval_s: Annotated[
        float | None, Field(ge=0.01, le=86400), doc("Between logged readings.")
    ] = None,
    board: BoardName = None,
) -> Monitored:
    """Start or stop logging a live source to `timeline`, without halting."""
    if owned := call.bench.instruments.owner_of(source):
        instrument, journal = call.at(owned[0].name), call.bench.journal
        if core_hz or scvd:
            raise bad_argument("`core_hz` is only for swo, and `scvd` only for evr.")
        if on:
            status = instrument_monitoring.start(call, instrument, owned[1], threshold, interval_s)
        elif instrument_monitoring.stop(call, instrument, owned[1]):
            status = "stopped"
        else:
            status = "it was not being monitored"
        return Monitored(
            printable(source), on, status, [], instrument.mark if on else journal.cursor
        )
    try:
        if threshold is not None or interval_s:
            raise bad_argument("`threshold` and `interval_s` are only for an instrument.")
        return _on_a_board(call.on(board), source, on, core_hz, scvd)
    except FirmhandError as error:
        if meant := suggestion(source.partition(".")[0], call.bench.instruments.all):
            error.next_step = f"{meant} That is an instrument. {error.next_step}".strip()
        raise


def _on_a_board(
    target: Target, source: str, on: bool, core_hz: int | None, scvd: list[str] | None
) -> Monitored:
    name = _source_name(source)
    if (core_hz and name != Source.SWO) or (scvd and name != Source.EVR):
        raise bad_argument("`core_hz` is only for swo, and `scvd` only for evr.")
    board, journal = target.board, target.call.bench.journal
    since = journal.cursor
    if not on:
        was_on = name in board.monitors.all
        if was_on:
            board.monitors.stop(target.lease(), name)
        others = ", ".join(board.monitors.all) or "nothing"
        status = "stopped" if was_on else f"it was not being monitored; {others} is"
        return Monitored(name, False, status, [], journal.cursor)
    if name == Source.RTT:
        started: Monitor = _start_rtt(target)
    elif name == Source.SWO:
        started = _start_swo(target, core_hz)
    elif name == Source.EVR:
        names = read_scvd([target.call.path(each) for each in scvd]) if scvd else None
        started = monitoring.start_evr(target, names)
    else:
        started = _start_expression(target, name)
    lines = waiting.last_lines(journal, board, _LINES_SHOWN, since)
    output = [line for line in lines if stream_of(line.source) == name]
    return Monitored(name, True, started.status, output, journal.cursor)


def _source_name(source: str) -> str:
    name = printable(" ".join(source.splitlines()).strip())
    if stream := stream_of(name.lower()):
        return stream
    # A variable called `core` must not pass for the core's events.
    return f"({name})" if name.lower() in [*Source, "uart"] else name


def _start_rtt(target: Target) -> Monitor:
    started = monitoring.start_rtt(target)
    started.search(target.mcu, target.call.deadline.check)
    return started


def _start_swo(target: Target, core_hz: int | None) -> Monitor:
    monitors = target.board.monitors
    if target.board.mcu.link.attaching_halts:
        target.mcu.connection.require(Ability.SWO)
    if core_hz is None:
        if running := monitors.all.get(Source.SWO):
            return running
        raise bad_argument(
            "SWO's speed is set from the core's clock, which cannot be measured from here.",
            "Give `core_hz`; in CMSIS firmware, `evaluate` SystemCoreClock tells it.",
        )
    if core_hz < _SLOWEST_CORE_HZ:
        raise bad_argument(f"`core_hz` is in hertz: {core_hz} MHz would be {core_hz * 1_000_000}.")
    mcu = target.control("set up the chip's SWO pin and trace registers")
    if Source.SWO in monitors.all:
        monitors.stop(mcu, Source.SWO)
    monitors.start(mcu, started := SwoMonitor(monitors.log, core_hz))
    return started


def _start_expression(target: Target, expression: str) -> Monitor:
    monitors = target.board.monitors
    if running := monitors.all.get(expression):
        return running
    if uses_elf(parse(expression)):
        require_elf(Live(target), expression)
    monitoring.require_live(target)
    started = ExpressionMonitor(expression, monitors.log)
    try:
        started.check(target.mcu)
    except FirmhandError as error:
        if error.code != "target_running":
            raise
        raise bad_argument(
            f"`{expression}` needs a local variable or a register, which only a halted core shows.",
            "Monitor a global or a static, or use `set_breakpoint` with a condition.",
        ) from None
    monitors.start(target.mcu, started)
    return started
