"""The monitors of one board, and whose turn it is."""

import contextlib
import time

from firmhand.bench.mcu.mcu import Mcu
from firmhand.bench.monitors import trace_units
from firmhand.bench.monitors.expression import ExpressionMonitor
from firmhand.bench.monitors.monitor import Log, Monitor
from firmhand.journal.store import Journal
from firmhand.model.errors import FirmhandError
from firmhand.model.events import Event, Kind

MAX_MONITORS = 32
_SETTLE_LIMIT_S = 0.25
_AFTER_FAILURE_S = 0.5


class Monitors:
    """Whatever takes an `Mcu` needs the board's lease."""

    def __init__(self, board: str, journal: Journal) -> None:
        self.log = Log(board, journal)
        self.all: dict[str, Monitor] = {}  # replaced and never changed, so any thread may read it
        self._probe: object = None
        self._resets = 0

    def start(self, mcu: Mcu, monitor: Monitor) -> None:
        """Raises, leaving it off, if its first turn fails."""
        if len(self.all.keys() | {monitor.source}) > MAX_MONITORS:
            raise FirmhandError(
                "too_many_monitors",
                f"A board can have {MAX_MONITORS} monitors.",
                "Stop one with on=false; `status` lists them.",
            )
        self._notice_changes(mcu)
        try:
            monitor.poll(mcu, thorough=True)
        except FirmhandError:
            with contextlib.suppress(FirmhandError):
                monitor.release(mcu)
            raise
        monitor.polled_s = time.monotonic()
        self.all = {**self.all, monitor.source: monitor}

    def stop(self, mcu: Mcu, source: str) -> None:
        monitor = self.all[source]
        try:
            if mcu.state:
                self._turn(mcu, monitor, thorough=True)
                monitor.release(mcu)
        finally:
            self.all = {name: each for name, each in self.all.items() if name != source}
            self.log.finish_lines(source)
            self.log.add(source, Kind.MONITOR, "no longer monitored")

    def let_go(self, mcu: Mcu) -> None:
        """Before the probe is closed. The monitors go on when it is next attached."""
        if mcu.state:
            with contextlib.suppress(FirmhandError):
                self.catch_up(mcu)
                trace_units.undo(mcu)  # ours, or those of a daemon that was killed
        self.log.finish_lines()

    @property
    def due_in_s(self) -> float:
        return (
            min((each.due_s for each in self.all.values()), default=float("inf")) - time.monotonic()
        )

    def poll(self, mcu: Mcu) -> None:
        """A short turn for those that are due."""
        for monitor in self.all.values():
            if monitor.due_s <= time.monotonic():
                self._turn(mcu, monitor, thorough=False)

    def catch_up(self, mcu: Mcu, *, settle: bool = False) -> None:
        """Take all that has been logged, and with `settle` what was waiting for room too."""
        ends_s = time.monotonic() + (_SETTLE_LIMIT_S if settle else 0)
        busy = list(self.all.values())
        while busy := [each for each in busy if self._turn(mcu, each, thorough=True)]:
            if time.monotonic() >= ends_s:
                return
            time.sleep(Monitor.interval_s)

    def values(self, sampled_since_s: float) -> list[Event]:
        return [
            each.current
            for each in self.all.values()
            if isinstance(each, ExpressionMonitor)
            and each.polled_s >= sampled_since_s
            and each.current
        ]

    def have_polled(self, since_s: float) -> bool:
        return all(each.polled_s >= since_s for each in self.all.values())

    def _turn(self, mcu: Mcu, monitor: Monitor, *, thorough: bool) -> bool:
        self._notice_changes(mcu)
        started_s = time.monotonic()
        is_busy, monitor.due_s = False, started_s + _AFTER_FAILURE_S
        self.log.unread_since_s = monitor.polled_s
        try:
            is_busy = monitor.poll(mcu, thorough=thorough)
            monitor.due_s = time.monotonic() + (0 if is_busy else monitor.interval_s)
        except FirmhandError as error:
            if not (mcu.link.probe and mcu.link.probe.alive):
                raise
            monitor.announce(f"suspended: {error.seen}")
        finally:
            self.log.unread_since_s = 0.0
        monitor.polled_s = started_s
        return is_busy

    def _notice_changes(self, mcu: Mcu) -> None:
        is_new_link, was_reset = mcu.probe is not self._probe, mcu.resets != self._resets
        self._probe, self._resets = mcu.probe, mcu.resets
        for monitor in self.all.values():
            if is_new_link:
                monitor.was_away(time.monotonic() - monitor.polled_s)
            elif was_reset:
                monitor.was_reset(by_us=mcu.is_at_our_reset)
        if was_reset and mcu.is_at_our_reset:
            self.log.finish_lines()
