"""A supply, meter, oscilloscope, spectrum analyser or generator that speaks SCPI."""

import contextlib
import dataclasses
import time
from collections.abc import Callable, Collection, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from firmhand.bench.backoff import Backoff
from firmhand.bench.instruments import levels
from firmhand.bench.instruments.instrument import Instrument
from firmhand.bench.instruments.recording import CaptureRequest
from firmhand.bench.instruments.watches import POLL_S, Watch
from firmhand.config.grants import Level
from firmhand.config.instruments import InstrumentConfig
from firmhand.config.paths import user_file
from firmhand.drivers.instruments.scpi.isolated import IsolatedScpi
from firmhand.journal.store import Journal
from firmhand.model.deadline import TICK_S, Deadline
from firmhand.model.errors import FirmhandError
from firmhand.model.events import Kind
from firmhand.model.instrument import Capabilities, InstrumentKind, Reading, Value, is_unanswered
from firmhand.model.text import as_name
from firmhand.model.units import show

if TYPE_CHECKING:
    from firmhand.formats.captures.capture import Capture

MAX_WATCHES = 16
_LINK_ERRORS = ("instrument_lost", "instrument_unavailable", "driver_failed")
_RECORDERS = (InstrumentKind.OSCILLOSCOPE, InstrumentKind.SPECTRUM_ANALYSER)


def shown(value: Value, unit: str) -> str:
    if isinstance(value, bool):
        return "on" if value else "off"
    return as_name(value) if isinstance(value, str) else show(value, unit, 9)


def _only_tracks(supply: Capabilities) -> bool:
    return set(supply.settings["coupling"].choices) == {"independent", "tracking"}


class ScpiInstrument(Instrument):
    """Whatever talks to it needs the caller to be `using` it."""

    def __init__(
        self, name: str, config: InstrumentConfig, journal: Journal, project: Path
    ) -> None:
        super().__init__(name, config, journal, project)
        self.watches: dict[str, Watch] = {}  # replaced and never changed
        self.permitted: tuple[Level, ...] = ()  # with no limit, by a person, for a board's switch
        self._driver: IsolatedScpi | None = None
        self._backoff = Backoff()
        self._kind: InstrumentKind | None = None

    def _open(self, deadline: Deadline) -> Capabilities:
        config, driver = self.config, IsolatedScpi()
        try:
            capabilities = driver.open(
                config.address,
                baud=config.baud,
                timeout_s=config.timeout_s,
                dialect=self.project / config.dialect if config.dialect else None,
                dialect_folders=[self.project / "dialects", user_file().with_name("dialects")],
            )
        except BaseException:
            driver.close()
            raise
        self._driver, self._kind = driver, capabilities.kind
        if (gap_s := self._backoff.connected()) is not None and self.watches:
            self.note(Kind.GAP, f"it is back; nothing was read for {gap_s:.1f} s")
        return capabilities

    def _close(self) -> None:
        if self._driver:
            self._driver.close()
        self._driver = None
        for watch in self.watches.values():
            watch.interrupt()

    @contextlib.contextmanager
    def _talking(self) -> Iterator[IsolatedScpi]:
        assert self._driver
        try:
            yield self._driver
        except FirmhandError as error:
            # After either, what answers next may be another instrument, or one that has restarted.
            if error.code in _LINK_ERRORS:
                self._backoff.lost()
                self.lose(error)
            elif error.code == "instrument_timeout":
                self._backoff.lost()
                self.doubt(error)
            raise

    def read(self, quantities: list[str], deadline: Deadline) -> list[Reading]:
        with self._talking() as driver:
            return driver.measure(quantities)

    def read_settings(self, names: list[str], optional: Collection[str] = ()) -> dict[str, Value]:
        with self._talking() as driver:
            return driver.read_settings(names, optional) if names else {}

    def settings_before(self, changes: Mapping[str, Value]) -> dict[str, Value]:
        """Those that bear on what it would put out after the changes."""
        can = self.capabilities
        assert can
        present = self.read_settings(levels.shaping_settings(can, changes), ["coupling"])
        if is_unanswered(present.get("coupling", "")) and _only_tracks(can):
            # Tracking copies a setting, and that does nothing to a channel that is off.
            named = set(map(levels.channel_of, changes))
            others = [f"{channel}.output" for channel in can.channels if channel not in named]
            if len(named) == 1 and not any(self.read_settings(others).values()):
                del present["coupling"]
        return present

    def outlook(self, changes: Mapping[str, Value]) -> levels.Outlook:
        assert self.capabilities
        return levels.outlook(self.capabilities.kind, self.settings_before(changes), changes)

    def write_setting(self, name: str, value: Value) -> Value:
        """Gives what it then reads back. Limits are the caller's to check."""
        assert self.capabilities
        unit, sent = self.capabilities.settings[name].unit, time.time()
        with self._talking() as driver:
            driver.write_setting(name, value)
            now = driver.read_settings([name])[name]
        text = f"{name} set to {shown(now, unit)}"
        self.journal.extend([self.event(Kind.RUN, text, sent)])
        return now

    def errors(self) -> list[str]:
        with self._talking() as driver:
            return driver.errors()

    def send(self, command: str) -> str | bytes | None:
        with self._talking() as driver:
            return driver.send(command)

    @property
    def monitored(self) -> list[str]:
        return list(self.watches)

    def watch(self, watches: Mapping[str, Watch], deadline: Deadline) -> list[Reading]:
        """Raises, leaving them off, if the first reading fails."""
        if len(self.watches.keys() | watches.keys()) > MAX_WATCHES:
            raise FirmhandError(
                "too_many_monitors",
                f"An instrument can have {MAX_WATCHES} monitors.",
                "Stop one with on=false; `status` lists them.",
            )
        readings = self._log(watches, deadline)
        self.watches = {**self.watches, **watches}
        self.wake.set()
        return readings

    def _log(self, watches: Mapping[str, Watch], deadline: Deadline) -> list[Reading]:
        started_s = time.monotonic()
        for watch in watches.values():
            watch.due_s = started_s + (watch.interval_s or POLL_S)
        readings = self.read(list(watches), deadline)
        self.journal.extend(
            [
                self.event(kind, text, reading.time, lag_s)
                for watch, reading in zip(watches.values(), readings, strict=True)
                for kind, text, lag_s in watch.take(reading)
            ]
        )
        return readings

    def tend(self) -> float:
        if not self.is_needed or (self.problem and not self._backoff.is_due):
            return 0.25
        if any(watch.due_s <= time.monotonic() for watch in self.watches.values()):
            self._read_those_due()
        due_s = min((watch.due_s for watch in self.watches.values()), default=0.0)
        return max(due_s - time.monotonic(), TICK_S / 5)  # calls need their turn too

    def _read_those_due(self) -> None:
        deadline = Deadline(self.config.timeout_s)
        try:
            with self.using("monitor", deadline) as capabilities:
                due = {q: w for q, w in self.watches.items() if w.due_s <= time.monotonic()}
                if missing := due.keys() - capabilities.quantities.keys():
                    self.watches = {q: w for q, w in self.watches.items() if q not in missing}
                    self.note(Kind.GAP, f"it no longer measures {', '.join(sorted(missing))}")
                elif due:
                    self._log(due, deadline)
        except FirmhandError as error:
            if self.capabilities and error.code != "instrument_busy":
                self.note(Kind.GAP, f"a reading was missed: {error.seen}")
            elif error.code not in ("instrument_lost", "instrument_busy"):
                self._backoff.put_off()
            raise

    @property
    def can_record(self) -> bool:
        return self._kind in (None, *_RECORDERS) and not self.config.limits

    def record(
        self, request: CaptureRequest, deadline: Deadline, armed: Callable[[], None]
    ) -> "Capture":
        assert self.capabilities
        if self.capabilities.kind not in _RECORDERS:
            raise FirmhandError(
                "bad_argument",
                f"{self.name} is a {self.capabilities.kind}, which records no signal.",
                "`read_instrument` gives a reading, and `monitor` logs one.",
            )
        if len(request.trigger) > 1 or any(
            on not in ("rising", "falling") for _, on in request.trigger
        ):
            raise FirmhandError(
                "bad_argument", f"{self.name} triggers on one channel, rising or falling."
            )
        triggers = [(self.input_of(channel), str(on)) for channel, on in request.trigger]
        has_armed = False

        def waiting(fraction: float) -> None:
            nonlocal has_armed
            if not has_armed:
                has_armed = True
                armed()
            deadline.passed()

        with self._talking() as driver:
            capture = driver.acquire(
                list(map(self.input_of, request.channels)),
                duration_s=request.duration_s,
                rate_hz=request.rate_hz,
                trigger=next(iter(triggers), None),
                timeout_s=request.timeout_s,
                armed=waiting,
            )
        names = {self.input_of(name): name for name in self.config.channels}
        renamed = (dataclasses.replace(a, name=names.get(a.name, a.name)) for a in capture.analog)
        return dataclasses.replace(capture, analog=tuple(renamed))

    def input_of(self, channel: str) -> str:
        """The instrument's own name for a channel, which the user may have named or numbered."""
        named = {name.lower(): own for name, own in self.config.channels.items()}
        text = named.get(channel.lower(), channel).lower().replace(" ", "")
        return f"ch{text}" if text.isdecimal() else text
