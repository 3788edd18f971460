"""status"""

import contextlib
import os
import time
from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import BaseModel

from firmhand import __version__
from firmhand.bench.board import Board
from firmhand.bench.instruments.instrument import Instrument
from firmhand.config.grants import Limits
from firmhand.config.values import AnyCase
from firmhand.model.deadline import TICK_S
from firmhand.model.effects import Effect
from firmhand.model.text import count, in_quotes
from firmhand.ops.arguments import doc
from firmhand.ops.call import Call, devices_of, devices_of_instrument
from firmhand.ops.operations import every_operation
from firmhand.ops.operations.breakpoints import Listed
from firmhand.ops.places import look_at_places
from firmhand.ops.policy.request import Devices
from firmhand.ops.registry import Result, operation

_FIRST_LOOK_S = 4.0


@dataclass(frozen=True)
class BoardStatus:
    name: str
    state: str
    summary: str
    busy_with: str | None
    details: list[str]


@dataclass(frozen=True)
class Status(Result):
    boards: list[BoardStatus]
    instruments: list[BoardStatus]
    jobs: list[str]
    details: list[str]
    version: str
    project: str
    pid: int
    uptime_s: int
    calls: int
    errors: int
    pending: int

    def text(self) -> str:
        lines = []
        for board in [*self.boards, *self.instruments]:
            lines.append(
                board.summary + (f"; busy with `{board.busy_with}`" if board.busy_with else "")
            )
            lines += [f"  {detail}" for detail in board.details]
        if not self.boards and not self.instruments:
            lines.append("No board is set up. Call `discover`, then `configure`.")
        lines += [f"running: {job}" for job in self.jobs]
        footer = (
            f"firmhand {self.version} for {self.project}, pid {self.pid}, up {self.uptime_s} s: "
            f"{count(self.calls, 'call')}, {self.errors:,} failed, {self.pending} pending"
        )
        return "\n".join([*lines, *self.details, footer])


@operation(Effect.READ)
def status(
    call: Call,
    show: Annotated[
        Literal["boards", "memory", "config", "policy"],
        AnyCase,
        doc("memory is the memory map; policy, the grants."),
    ] = "boards",
    *,
    board: Annotated[str | None, doc("Only this board.")] = None,
) -> Status:
    """Show what each board and instrument is doing. Answers even while a probe hangs."""
    bench = call.bench
    instruments = [each for each in bench.instruments.all.values() if board in (None, each.name)]
    boards = list(bench.boards.values())
    if board:
        boards = [] if instruments else [bench.board(board)]
    if show != "config":
        _have_a_look(call, boards)
    details = {"boards": _links, "memory": _memory, "config": _config, "policy": _rights}[show]
    edits = call.policy.pending_edits() if show == "policy" else []
    pending = [f"not applied until a person accepts it: {edit}" for edit in edits]
    jobs = [str(job) for job in call.jobs.running if job.operation != "status"]
    return Status(
        boards=[
            BoardStatus(
                each.name,
                each.state_name,
                bench.describe(each),
                each.busy_with,
                details(call, each),
            )
            for each in boards
        ],
        instruments=[_instrument(call, each, show) for each in instruments],
        jobs=jobs,
        details=[*_effects(), *pending]
        if show == "policy"
        else list(map(str, call.servers.all.values())),
        version=__version__,
        project=str(bench.project),
        pid=os.getpid(),
        uptime_s=int(time.monotonic() - bench.started_s),
        calls=call.jobs.finished,
        errors=call.jobs.failed,
        pending=len(jobs),
    )


def _instrument(call: Call, instrument: Instrument, show: str) -> BoardStatus:
    can, problem = instrument.capabilities, instrument.problem
    details = [f"{in_quotes(can.identity)} at {instrument.config.address}"] if can else []
    if problem and not can and not instrument.released:
        details = [f"{problem.seen} {problem.next_step}".strip()]
    if not can and not details:
        details = [f"{instrument.config.kind} at {instrument.config.address}"]
    if names := ", ".join(instrument.config.channels):
        details.append(f"signals: {names}")
    if show == "config":
        details = _settings(instrument.config)
    elif show == "policy":
        details = _rights_on(call, devices_of_instrument(instrument))
    state = "connected" if can else "disconnected"
    return BoardStatus(instrument.name, state, instrument.describe(), instrument.busy_with, details)


def _have_a_look(call: Call, boards: list[Board]) -> None:
    """Give a probe that is not in use a moment to attach, unless it is busy or in trouble."""
    look_at_places(call, boards)
    for board in boards:
        if board.linux and board.console and not board.console.problem:
            board.listen(even_local=False)
    deadline = call.deadline.renewed(_FIRST_LOOK_S)
    with contextlib.ExitStack() as watching:
        unseen = [board for board in boards if board.is_attaching]
        for board in unseen:
            watching.enter_context(board.watched())
        while not deadline.passed() and any(
            board.is_attaching and not board.busy_with and not _has_hung(board) for board in unseen
        ):
            time.sleep(TICK_S)


def _has_hung(board: Board) -> bool:
    problem = board.mcu.link.problem
    return problem is not None and problem.code == "probe_hung"


def _links(call: Call, board: Board) -> list[str]:
    lines = []
    link, console = board.mcu.link, board.console
    if link.probe and (connection := link.connection):
        lines.append(f"{connection.chip} ({connection.which_core}) through {connection.route}")
        if connection.lacks:
            lines.append(f"this back end cannot: {'; '.join(connection.lacks)}")
    elif link.problem and not board.released:
        lines.append(f"{link.problem.seen} {link.problem.next_step}".strip())
    if console and not board.place.is_missing:
        shut = "not open" if console.problem or board.released else "not open until it is used"
        lines.append(f"console {console.address}: {'logging' if console.is_open else shut}")
    for name, monitor in board.monitors.all.items():
        status = monitor.status if board.mcu.state else "paused until the probe is attached"
        lines.append(f"monitoring {name}: {status}")
    if board.mcu.is_halted:
        lines.append(f"halted for {board.mcu.cause.summary}")
    lines += [Listed.of(each).summary for each in board.mcu.breakpoints.lasting]
    return lines


def _memory(call: Call, board: Board) -> list[str]:
    if (connection := board.mcu.link.connection) is None:
        return ["the memory map is known once the probe has attached"]
    regions = [
        f"{region.span} {region.kind}, {region.span.length / 1024:,g} KiB"
        + (f" in sectors of {region.sector_size:,} bytes" if region.sector_size else "")
        for region in connection.memory_map.regions
    ]
    if not regions:
        return [f"no memory map is known for {connection.chip}"]
    return [*regions, "(as the chip's definition declares them; this part may have less)"]


def _config(call: Call, board: Board) -> list[str]:
    return _settings(board.config)


def _settings(config: BaseModel) -> list[str]:
    settings = config.model_dump(mode="json")
    return [f"{key} = {value}" for key, value in settings.items() if value not in (None, [])]


def _rights(call: Call, board: Board) -> list[str]:
    return _rights_on(call, devices_of(board))


def _rights_on(call: Call, devices: Devices) -> list[str]:
    lines = [f"restricted: {each}" for each in call.policy.limits(devices).beyond(Limits())]
    for device in devices.all:
        rights = sorted(call.policy.standing_rights(device) | call.caller.allowed)
        lines.append(f"granted on {device}: {', '.join(rights) or 'nothing'}")
    return lines


def _effects() -> list[str]:
    by_effect = {
        effect: [name for name, each in sorted(every_operation().items()) if each.effect is effect]
        for effect in Effect
    }
    return [f"{effect}: {', '.join(names)}" for effect, names in by_effect.items() if names]
