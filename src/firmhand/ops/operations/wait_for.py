"""wait_for"""

from concurrent.futures import wait as wait_for_futures
from dataclasses import dataclass
from typing import Annotated, Literal

from firmhand.bench import waiting
from firmhand.bench.board import Board
from firmhand.bench.instruments.waiting import MAX_EVENTS
from firmhand.bench.linux.tracker import State
from firmhand.config.values import AnyCase
from firmhand.journal.pattern import Pattern
from firmhand.model.answer import Answer
from firmhand.model.deadline import TICK_S
from firmhand.model.effects import Effect
from firmhand.model.errors import FirmhandError
from firmhand.model.events import Source, stream_of
from firmhand.model.text import count, printable
from firmhand.ops.arguments import (
    Seconds,
    bad_argument,
    doc,
)
from firmhand.ops.call import Call, Target
from firmhand.ops.events import Since, check_cursor, filter_for
from firmhand.ops.instruments import monitoring as instrument_monitoring
from firmhand.ops.mcu import monitoring
from firmhand.ops.registry import BoardName, Result, operation
from firmhand.ops.waits import Waited, wait

StateName = Literal[
    "running", "halted", "crashed",
    "active", "login", "uboot", "booting", "maskrom", "off", "hung", "disconnected", "unknown",
]  # fmt: skip
EventName = Literal["fault", "reset", "stop", "link_lost", "edge", "threshold"]


@dataclass(frozen=True)
class _JobAnswer(Result):
    answer: Answer

    @property
    def relayed(self) -> Answer:
        return self.answer


@operation(Effect.READ)
def wait_for(
    call: Call,
    pattern: Annotated[str | None, doc("Output: a regex or plain text.")] = None,
    *,
    state: Annotated[StateName | None, AnyCase, doc("Of the board.")] = None,
    event: Annotated[
        EventName | None, AnyCase, doc("edge and threshold are for instruments.")
    ] = None,
    source: Annotated[str | None, doc("Only this source or instrument.")] = None,
    since: Since = None,
    job: Annotated[str | None, doc("The job that a long call returned.")] = None,
    timeout_s: Seconds = 10,
    board: BoardName = None,
) -> Result:
    """Wait for output, a state, an event or a job. Looks back to the last change to the board, and
    ends early on a crash."""
    if job:
        return _JobAnswer(_await_job(call, job, timeout_s))
    if event in ("edge", "threshold") and not source:
        kind = "pin-monitor" if event == "edge" else "scpi"
        source = call.bench.instruments.find(
            None, lambda each: each.config.kind == kind and (event == "edge" or each.is_needed)
        ).name
    if owned := call.bench.instruments.owner_of(source or ""):
        if state:
            raise bad_argument("An instrument has no `state`.")
        check_cursor(call, since)
        search = None if pattern is None else Pattern(pattern)
        instrument = call.at(owned[0].name)
        outcome = instrument_monitoring.wait(
            call, instrument, owned[1], search, event, since, timeout_s, board
        )
        goal = " ".join(filter(None, [event or "news", pattern and f'with "{printable(pattern)}"']))
        return _of_an_instrument(outcome, f"{goal} from {printable(source or '')}", timeout_s)
    if event in ("edge", "threshold"):
        call.bench.instruments.find(source)
    named = filter_for(call, [source] if source else [])
    if pattern is None and state is None and event is None and not named.sources:
        raise bad_argument("Give a `pattern`, `state`, `event`, `source` or `job` to wait for.")
    wanted = waiting.Wanted(
        None if pattern is None else Pattern(pattern), state, event, list(named.sources)
    )
    target = call.on(board or next(iter(named.boards), None))
    target.board.check_not_released()
    if state:
        _check_state(target.board, state)
    if target.board.linux and (state or event):
        target.board.listen()
    if not state and not event:
        _listen(target, next(iter(named.sources), None))
    return wait(target, wanted, timeout_s, since)


def _of_an_instrument(outcome: waiting.Outcome, goal: str, timeout_s: float) -> Waited:
    event, advice = outcome.event, ""
    if outcome.end == "found":
        more = ", and more may follow" if len(outcome.lines) == MAX_EVENTS else ""
        seen = count(len(outcome.lines), "event")
        summary = f"Saw {seen}{more}, after waiting {outcome.waited_s:.2f} s."
    elif event:
        summary = f"Gave up waiting for {goal}: {event.board}: {event.text}."
        event, advice = None, "Call `diagnose` for the cause."
    else:
        summary = f"timeout: no {goal} within {timeout_s:g} s."
    return Waited(
        outcome.end, summary, event, outcome.lines, outcome.cursor, outcome.waited_s, advice, None
    )


def _check_state(board: Board, state: str) -> None:
    of_a_core = (
        ["running", "halted", "crashed"] if board.config.has_probe or not board.linux else []
    )
    possible = list(dict.fromkeys([*of_a_core, *(State if board.linux else ())]))
    if state not in possible:
        raise bad_argument(
            f"{board.name} is never `{state}`, as it is {'' if board.linux else 'not '}set up as a "
            "Linux board.",
            f"Its states are: {', '.join(possible)}.",
        )


def _listen(target: Target, source: str | None) -> None:
    board = target.board
    if source == Source.CONSOLE or (source is None and board.console and not board.monitors.all):
        target.require_console().open()
    elif source is None:
        board.listen()
        monitoring.ensure_heard(target)
    elif source not in (Source.CORE, Source.PROBE, Source.OPERATION):
        monitoring.ensure_heard(target, stream_of(source) or source)


def _await_job(call: Call, name: str, timeout_s: float) -> Answer:
    job, deadline = call.jobs.find(name), call.deadline.renewed(timeout_s)
    while not wait_for_futures([job.future], TICK_S).done:
        if deadline.passed():
            return call.jobs.leave(job)
    if isinstance(error := job.future.exception(), FirmhandError):
        error.details.clear()  # a yes to its question would go to this call, and not to the job
    return job.future.result()
