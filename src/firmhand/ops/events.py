"""The journal's events as calls choose them, and as answers show them."""

import itertools
from typing import Annotated

from firmhand.journal.store import Filter
from firmhand.model.events import CHANNELS, Event, Kind, Source, channel_source, stream_of
from firmhand.model.text import clipped, printable, suggestion
from firmhand.ops.arguments import (
    Count,
    bad_argument,
    doc,
)
from firmhand.ops.call import Call

_SHOWN_OF_A_LINE = 400
_FOLDED_RUN = 4

Since = Annotated[Count | None, doc("A cursor from an earlier result.")]


def quoted(event: Event) -> str:
    """A device's words are set off by a bar, so that they cannot pass for ours."""
    text = clipped(event.text, _SHOWN_OF_A_LINE)
    if event.kind in (Kind.LINE, Kind.PRINTED):
        source = "" if event.source == Source.CONSOLE else f"{event.source} "
        return f"{source}| {text}" + ("" if event.cursor else " (unfinished)")
    if event.kind == Kind.VALUE:
        return text
    return f"{event.source}: {text}"


def folded(events: list[Event], lines: list[str]) -> list[str]:
    """`lines` are those of the events. A run of one line of output is shown once."""
    shown = []
    pairs = zip(events, lines, strict=True)
    for _, group in itertools.groupby(pairs, lambda pair: (pair[0].board, quoted(pair[0]))):
        run = list(group)
        if len(run) >= _FOLDED_RUN and run[0][0].kind in (Kind.LINE, Kind.PRINTED):
            shown += [run[0][1], f"(and {len(run) - 1} times more, until {run[-1][0].clock})"]
        else:
            shown += [line for _, line in run]
    return shown


def check_cursor(call: Call, since: int | None) -> None:
    if since and since > call.bench.journal.cursor:
        raise bad_argument(
            f"The timeline ends at {call.bench.journal.cursor}, so {since} is none of its cursors.",
            "Give `since` a cursor from an earlier result; it is not a time.",
        )


def filter_for(call: Call, names: list[str]) -> Filter:
    """Boards and sources narrow each other, and an instrument, which is both, adds to them."""
    boards = [name for name in names if name in call.bench.boards]
    owned = {name: call.bench.instruments.owner_of(name) for name in names}
    instruments = [owner[0].name for owner in owned.values() if owner]
    others = [name for name in names if name not in boards and not owned[name]]
    sources = [source for name in others for source in _sources(call, name)]
    return Filter(
        [*boards, *instruments] if boards or not sources else [],
        [*sources, *instruments] if sources else [],
    )


def _sources(call: Call, name: str) -> list[str]:
    source = Source.CONSOLE if name.lower() == "uart" else name.lower()
    if stream := stream_of(source):  # rtt is every channel, and rtt0 only the first
        numbers = range(CHANNELS) if source == stream else [int(source.removeprefix(stream))]
        return [channel_source(stream, number) for number in numbers]
    if source in list(Source):
        return [source]
    monitored = [each for board in call.bench.boards.values() for each in board.monitors.all]
    values = call.bench.journal.latest(Filter(sources=[name]))
    if name in monitored or any(values):
        return [name]
    known = list(
        dict.fromkeys([*Source, *monitored, *call.bench.boards, *call.bench.instruments.all])
    )
    raise bad_argument(
        f"There is no source called `{printable(name)}`.",
        suggestion(name, known)
        or f"The sources are: {', '.join(known)}. `monitor` makes a variable one.",
    )
