"""What the journal remembers of a board since firmhand last reset it."""

import itertools

from firmhand.bench import waiting
from firmhand.bench.monitors.rtt_unread import last_unread_lines
from firmhand.journal.store import Filter
from firmhand.model.events import Kind
from firmhand.model.text import count
from firmhand.ops.call import Target
from firmhand.ops.mcu.monitoring import has_unheard_rtt

_EVENTS_COUNTED = 1000
_OUTPUT_LINES = 40


def earlier_events(target: Target) -> list[str]:
    """Signs of a crash that is over, which must not pass for health."""
    wanted = Filter([target.board.name], kinds=[Kind.FAULT, Kind.RESET])
    recent = target.call.bench.journal.latest(wanted, after=target.board.mcu.our_last_reset)
    events = list(itertools.islice(recent, _EVENTS_COUNTED))
    return [
        f"Earlier: {seen[0].text} ({count(len(seen), 'time')}, last at {seen[0].clock})."
        for kind in (Kind.FAULT, Kind.RESET)
        if (seen := [event for event in events if event.kind == kind])
    ]


def last_output(target: Target) -> list[str]:
    journal, board = target.call.bench.journal, target.board
    lines = waiting.last_lines(journal, board, _OUTPUT_LINES, board.mcu.our_last_reset)
    if not lines and has_unheard_rtt(target):
        return list(filter(None, last_unread_lines(target.mcu)))
    return [line.text for line in lines if line.text]
