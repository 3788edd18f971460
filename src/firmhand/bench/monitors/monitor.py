"""What every live source has in common."""

import threading
import time
from abc import ABC, abstractmethod

from firmhand.bench.mcu.mcu import Mcu
from firmhand.console.lines import Line, LineSplitter
from firmhand.journal.store import Journal
from firmhand.model.events import Event, Kind, stream_of

_GAP_REPEAT_S = 1.0
RESTARTED = "the firmware restarted by itself: what it logged just before may be missing"


class Monitor(ABC):
    """Whatever takes an `Mcu` needs the board's lease."""

    interval_s = 0.01

    def __init__(self, source: str, log: "Log") -> None:
        self.source = source
        self.status = "not read yet"
        self.polled_s = 0.0
        self.due_s = 0.0
        self._log = log
        self._announced = ""

    @abstractmethod
    def poll(self, mcu: Mcu, *, thorough: bool) -> bool:
        """Take a short turn, or all that is there. True if more is likely to be waiting."""

    def was_reset(self, *, by_us: bool) -> None:
        if not by_us:
            self.gap(RESTARTED)

    def was_away(self, seconds: float) -> None:
        self.gap(f"not read for {seconds:.1f} s, for want of the probe: output may be missing")

    def release(self, mcu: Mcu) -> None:  # noqa: B027 - most have changed nothing
        """Undo any changes to the chip, before the monitor ends or the probe is let go."""

    def announce(self, status: str) -> None:
        self.status = status
        if status != self._announced:
            self._announced = status
            self._log.add(self.source, Kind.MONITOR, status)

    def gap(self, text: str) -> None:
        self._log.gap(self.source, text)


class Log:
    """The way into the journal for one board's monitors."""

    def __init__(self, board: str, journal: Journal) -> None:
        self.lock = threading.RLock()
        self.unread_since_s = 0.0  # during a monitor's turn, when its last one began
        self._board, self._journal = board, journal
        self._splitters: dict[str, LineSplitter] = {}
        self._gaps: dict[tuple[str, str], float] = {}

    def add(self, source: str, kind: Kind, *texts: str) -> None:
        self._journal.extend([self.event(source, kind, text) for text in texts])

    def event(self, source: str, kind: Kind, text: str) -> Event:
        return Event(0, time.time(), self._board, source, kind, text, self._lag_s)

    @property
    def _lag_s(self) -> float | None:
        return time.monotonic() - self.unread_since_s if self.unread_since_s else None

    def gap(self, source: str, text: str) -> None:
        """Loss that goes on is told once a second."""
        now = time.monotonic()
        self._gaps = {key: at for key, at in self._gaps.items() if now - at < _GAP_REPEAT_S}
        if (source, text) not in self._gaps:
            self._gaps[source, text] = now
            self.add(source, Kind.GAP, text)

    def feed(self, source: str, data: bytes) -> None:
        with self.lock:
            splitter = self._splitters.setdefault(source, LineSplitter())
            self._journal.extend(self._events(source, splitter.feed(data, time.time())))

    def finish_lines(self, stream: str | None = None) -> None:
        """What comes next, on any of a source's channels, does not go on from here."""
        with self.lock:
            for source, splitter in self._splitters.items():
                if stream in (None, stream_of(source)) and (lines := splitter.finish()):
                    self._journal.extend(self._events(source, lines))

    def unfinished(self) -> list[Event]:
        with self.lock:
            return [
                event
                for source, splitter in self._splitters.items()
                if (line := splitter.unfinished)
                for event in self._events(source, [line])
            ]

    def _events(self, source: str, lines: list[Line]) -> list[Event]:
        return [
            Event(0, line.time, self._board, source, Kind.LINE, line.text, self._lag_s)
            for line in lines
        ]
