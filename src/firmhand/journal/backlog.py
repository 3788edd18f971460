"""Events that wait in memory while the journal's file takes none, as on a full disk."""

from bisect import bisect_right
from dataclasses import replace

from firmhand.model.events import Event, Kind, Source
from firmhand.model.text import count

MAX_BACKLOG_BYTES = 32 << 20
_EVENT_BYTES = 300  # beside its text


def _size(event: Event) -> int:
    return _EVENT_BYTES + len(event.text.encode())


class Backlog:
    def __init__(self) -> None:
        self.events: list[Event] = []
        self.dropped = 0  # the first of `events` then says so
        self._bytes = 0

    def add(self, event: Event) -> None:
        self._bytes += _size(event)
        self.events.append(event)
        if self._bytes > MAX_BACKLOG_BYTES:
            oldest = self.events[: len(self.events) // 4 + 1]
            dropped = self.dropped + len(oldest) - bool(self.dropped)
            self.remove(len(oldest))
            text = f"{count(dropped, 'event')} up to here could not be stored, and are lost"
            gap = replace(oldest[-1], board="", source=Source.OPERATION, kind=Kind.GAP, text=text)
            self.events.insert(0, gap)
            self.dropped, self._bytes = dropped, self._bytes + _size(gap)

    def remove(self, oldest: int) -> None:
        self._bytes -= sum(map(_size, self.events[:oldest]))
        del self.events[:oldest]
        self.dropped = 0

    def between(self, after: int, up_to: int) -> list[Event]:
        first, end = (
            bisect_right(self.events, at, key=lambda e: e.cursor) for at in (after, up_to)
        )
        return self.events[first:end]
