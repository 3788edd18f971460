"""What MCP's resources show. It is all known already, so no link is opened to read it."""

import contextlib
import itertools
from collections.abc import Iterable
from datetime import datetime
from typing import Any

from firmhand.bench.bench import Bench
from firmhand.bench.board import Board
from firmhand.bench.linux import boots
from firmhand.journal.store import Filter
from firmhand.model.errors import FirmhandError
from firmhand.model.events import NOTABLE, Event, Kind
from firmhand.model.text import printable
from firmhand.ops.events import quoted

_CHANGES_WAIT_S = 0.5
_TURNS = (*NOTABLE, Kind.STATE, Kind.RUN, Kind.LINK)
_TURNS_SHOWN = 10
_BOOT_HEAD_BYTES = 3_000
_BOOT_TAIL_BYTES = 7_000


def changes(bench: Bench, since: int | None, watch: list[str]) -> dict[str, Any]:
    """The devices, and those with news after a cursor, for which it waits a moment.

    Meanwhile the boards in `watch` are looked at as `status` does, or a crash would go unseen.
    """
    journal = bench.journal
    try:
        bench.refresh()
        problem = bench.problem
    except FirmhandError as error:
        problem = error
    boards, instruments = bench.boards, bench.instruments.all
    with contextlib.ExitStack() as watching:
        for board in (boards[name] for name in watch if name in boards):
            watching.enter_context(board.watched())
            if board.linux and board.console and not board.console.problem:
                board.listen(even_local=False)
        seen = journal.changes
        if since == journal.cursor:
            journal.wait(seen, _CHANGES_WAIT_S)
    head = journal.cursor
    news = {name: Filter([name], [name]) for name in instruments}
    news |= {name: Filter([name], kinds=_TURNS) for name in boards}
    return {
        "cursor": head,
        "problem": problem.seen if problem else None,
        "boards": {
            name: {"state": bench.describe(board), "has_console": board.console is not None}
            for name, board in boards.items()
        },
        "instruments": {
            name: {"state": each.describe(), "kind": each.config.kind}
            for name, each in instruments.items()
        },
        "changed": [
            name
            for name, wanted in news.items()
            if since is not None and any(journal.latest(wanted, since, head))
        ],
    }


def board_state(bench: Bench, name: str) -> str:
    board = bench.board(name)
    turns = itertools.islice(bench.journal.latest(Filter([board.name], kinds=_TURNS)), _TURNS_SHOWN)
    lines = [f"{_date(event.time)} {quoted(event)}" for event in turns]
    heading = ["Its latest changes:"] if lines else []
    return "\n".join([bench.describe(board), *heading, *reversed(lines)])


def boot_log(bench: Bench, name: str, number: int) -> str:
    """How the boot began and how it ended, which is where its faults are."""
    journal, board = bench.journal, bench.board(name)
    kept = boots.find(journal, board.name, number)
    wanted, boot = boots.console_lines(board.name), kept.boot
    end, unfinished = board.unfinished() if kept.up_to is None else (kept.up_to, [])
    head, _ = _within(journal.after(boot.after, wanted, end), _BOOT_HEAD_BYTES)
    shown_to = head[-1].cursor if head else boot.after
    latest = itertools.chain(
        filter(wanted.passes, unfinished), journal.latest(wanted, shown_to, end)
    )
    tail, is_cut = _within(latest, _BOOT_TAIL_BYTES)
    if not head and not tail:
        return f"{board.name}, boot {boot.number}: no line has been heard.{_deaf(board)}"
    gap = (
        f'(lines are left out here: `timeline` with board="{board.name}", boot={boot.number} and '
        f"since={shown_to} has them, and `read_boot` explains the boot)"
    )
    return "\n".join(
        [
            f"{board.name}, boot {boot.number}, {_date(boot.time)}: {printable(boot.why)}. Lines "
            f"after a | are the device's own words.{_deaf(board) if kept.up_to is None else ''}",
            *map(quoted, head),
            *([gap] if is_cut else []),
            *map(quoted, reversed(tail)),
        ]
    )


def _within(events: Iterable[Event], room: int) -> tuple[list[Event], bool]:
    """Those that fit, and whether there are more."""
    taken: list[Event] = []
    for event in events:
        room -= len(quoted(event).encode()) + 1
        if room < 0:
            return taken, True
        taken.append(event)
    return taken, False


def _deaf(board: Board) -> str:
    if board.console is None:
        return " The board has no `console`."
    return "" if board.console.is_open else " The console is not open; `connect` opens it."


def _date(time: float) -> str:
    return f"{datetime.fromtimestamp(time):%Y-%m-%d %H:%M:%S}"
