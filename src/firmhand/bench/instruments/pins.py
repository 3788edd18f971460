"""A pin monitor: levels on demand, and edges in the journal."""

import re
import time
from pathlib import Path

from firmhand.bench.backoff import Backoff
from firmhand.bench.instruments.instrument import Instrument
from firmhand.config.instruments import InstrumentConfig
from firmhand.drivers.instruments.pin_monitor.edges import PLAIN_PIN, Edge, Report
from firmhand.drivers.instruments.pin_monitor.link import BAUD, PROTOCOL, Levels, PinLink
from firmhand.journal.store import Journal
from firmhand.model.deadline import Deadline
from firmhand.model.errors import FirmhandError
from firmhand.model.events import Event, Kind
from firmhand.model.instrument import Capabilities, InstrumentKind, Reading
from firmhand.model.text import printable, suggestion
from firmhand.model.units import show

_A0 = 14
_PIN = re.compile(r"([da]?)(\d\d?)(?:[\s,]+(pull[-_ ]?up))?", re.IGNORECASE)
_RESOLVED_S = 12.5e-6  # an edge that comes while the sketch stamps another has to wait
_CHECK_EVERY_S = 0.5
_TEND_S = 60.0
_LINK_ERRORS = ("instrument_timeout", "instrument_unavailable")
_PLAIN_NOTE = (
    "This sketch has one pin and no clock, and may hide pulses under 50 ms. A sketch for a button "
    "may say 1 and rising for pressed, which is a low pin."
)


def _label(pin: int) -> str:
    return f"D{pin}" if pin < _A0 else f"A{pin - _A0}"


def _wall_time(monotonic_s: float) -> float:
    # Twice, since the thread may be held up between the two clocks.
    return max(time.time() - time.monotonic() for _ in range(2)) + monotonic_s


class PinMonitor(Instrument):
    def __init__(
        self, name: str, config: InstrumentConfig, journal: Journal, project: Path
    ) -> None:
        super().__init__(name, config, journal, project)
        self._link: PinLink | None = None
        self._names: dict[int, str] = {}
        self._pulled_up = 0
        self._watched: dict[str, int] = {}
        self._answered_s = 0.0
        self._backoff = Backoff()

    @property
    def monitored(self) -> list[str]:
        return list(self._watched)

    @property
    def may_be_let_go(self) -> bool:
        """Opening the port again would restart it."""
        return False

    def _open(self, deadline: Deadline) -> Capabilities:
        config = self.config
        named, self._pulled_up = self._wiring()
        link = PinLink(config.address, config.baud or BAUD, config.timeout_s, self._log)
        try:
            link.identify(deadline)
            self._names = named or {pin: _label(pin) for pin in link.pins}
            self._require_pins(link)
            self._resume(link, deadline)
        except BaseException:
            link.close()
            raise
        self._link = link
        self._backoff.connected()
        sketch = f"firmhand pin monitor {PROTOCOL}" if link.has_clock else "a plain pin monitor"
        wires = ", ".join(f"{name} on {_label(pin)}" for pin, name in named.items())
        notes = [f"Wired: {wires}."] if named else []
        if not link.has_clock:
            notes.append(_PLAIN_NOTE)
        elif not named:
            notes.append("A pin that is not wired reads at random: name yours in `channels`.")
        names = tuple(self._names.values())
        quantities = dict.fromkeys(names, "")
        return Capabilities(sketch, InstrumentKind.PIN_MONITOR, names, quantities, {}, tuple(notes))

    def _wiring(self) -> tuple[dict[int, str], int]:
        names: dict[int, str] = {}
        pulled_up = 0
        for name, text in self.config.channels.items():
            if not (found := _PIN.fullmatch(text.strip())):
                raise self._miswired(f'{name} = "{printable(text[:40])}" is not a pin')
            pin = int(found[2]) + (_A0 if found[1].lower() == "a" else 0)
            if pin in names:
                raise self._miswired(f"{names[pin]} and {name} are both on {_label(pin)}")
            names[pin] = name
            pulled_up |= bool(found[3]) << pin
        return names, pulled_up

    def _require_pins(self, link: PinLink) -> None:
        for pin, name in self._names.items():
            if pin not in link.pins:
                known = ", ".join(map(_label, link.pins))
                raise self._miswired(f"{name} is on {_label(pin)}, but its sketch has only {known}")

    def _miswired(self, what: str) -> FirmhandError:
        return FirmhandError(
            "bad_config",
            f"In the channels of {self.name}, {what}.",
            'Give each its own pin in firmhand.toml, such as "D2", "A0" or "D3 pullup".',
        )

    def _resume(self, link: PinLink, deadline: Deadline) -> None:
        self._watched = {n: pin for n, pin in self._watched.items() if pin in self._names}
        unseen_since_s = self._answered_s
        self._exchange(link, self._watched, deadline)
        if self._watched:
            unseen_s = self._answered_s - unseen_since_s
            text = f"edges may have been missed for {show(unseen_s, 's', 2)}: the link was down"
            self.journal.extend([self._dated(Kind.GAP, text, unseen_since_s, self._answered_s)])

    def _close(self) -> None:
        if self._link:
            self._link.close()
        self._link = None

    def _exchange(self, link: PinLink, watched: dict[str, int], deadline: Deadline) -> Levels:
        levels = link.ask(sum(1 << pin for pin in watched.values()), self._pulled_up, deadline)
        self._answered_s = levels.arrived_s
        return levels

    def _ask(self, watched: dict[str, int], deadline: Deadline) -> Levels:
        if self._link and self._link.failure:  # since the last call, so it may be back by now
            self.lose(self._link.failure)
        with self.using("read_instrument", deadline):
            assert self._link
            try:
                return self._exchange(self._link, watched, deadline)
            except FirmhandError as error:
                if error.code in _LINK_ERRORS:
                    self.lose(error)
                raise

    def lose(self, error: FirmhandError) -> None:
        super().lose(error)
        self._backoff.lost()

    def _pins(self, names: list[str]) -> dict[str, int]:
        known = {name: pin for pin, name in self._names.items()}
        for name in names:
            if name not in known:
                raise FirmhandError(
                    "bad_argument",
                    f"{self.name} has no pin `{printable(name[:40])}`.",
                    f"{suggestion(name, known)} Its pins are {', '.join(known)}.".strip(),
                )
        return {name: known[name] for name in names}

    def read(self, quantities: list[str], deadline: Deadline) -> list[Reading]:
        levels = self._ask(self._watched, deadline)
        pins = self._pins(quantities)
        at, lag_s = _wall_time(levels.arrived_s), levels.arrived_s - levels.asked_s
        return [Reading(n, float(levels.high >> pins[n] & 1), "", at, lag_s) for n in quantities]

    def start_monitor(self, pins: list[str], deadline: Deadline) -> str:
        """Adds to the pins already monitored. The caller is `using` it."""
        # Pins that nobody has named are likely to float, and their noise would bury the rest.
        every = list(self.config.channels) or [_label(PLAIN_PIN)]
        watched = self._watched | self._pins(pins or every)
        high = self._ask(watched, deadline).high
        self._watched = watched
        levels = (f"{n} (now {'high' if high >> p & 1 else 'low'})" for n, p in watched.items())
        return f"Monitoring edges of {', '.join(levels)}."

    def stop_monitor(self, deadline: Deadline) -> None:
        """The sketch is told once the caller gives up the lease, so pins that are started again
        before then miss no edge."""
        self._watched = {}
        self.wake.set()

    @property
    def _has_question(self) -> bool:
        if self._link:
            return self.is_needed or self._link.is_watching
        return self.is_needed and self._backoff.is_due

    def tend(self) -> float:
        """A regular question shows that the sketch still runs, and keeps the clocks in step."""
        if not self._has_question:
            return _CHECK_EVERY_S
        deadline = Deadline(_TEND_S + 2 * self.config.timeout_s)
        with self.lease("monitor", deadline):
            if self._link and self._link.failure:
                self.lose(self._link.failure)
            elif self._has_question:
                was_down = self._link is None
                try:
                    self._ask(self._watched, deadline)
                except FirmhandError:
                    if was_down:
                        self._backoff.put_off()
                    raise
        return _CHECK_EVERY_S

    def _log(self, reports: list[Report]) -> None:
        self.journal.extend([self._event_of(report) for report in reports])

    def _event_of(self, report: Report) -> Event:
        if isinstance(report, Edge):
            kind = Kind.EDGE
            turn, before = ("rising", "low") if report.is_rising else ("falling", "high")
            text = f"{self._name_of(report.pin)} {turn}"
            if report.lasted_s is not None:
                text += f" after {self._duration(report.lasted_s)} {before}"
        else:
            kind, names = Kind.GAP, " or ".join(map(self._name_of, report.pins))
            text = f"edges {f'of {names} ' if names else ''}may have been missed: {report.why}"
        return self._dated(kind, text, report.earliest_s, report.latest_s)

    def _duration(self, seconds: float) -> str:
        if not (self._link and self._link.has_clock):
            return f"about {show(seconds, 's', 2)}"
        if seconds < _RESOLVED_S:
            return f"at most {show(2 * _RESOLVED_S, 's')}"
        return show(seconds, "s")

    def _name_of(self, pin: int) -> str:
        return self._names.get(pin, _label(pin))

    def _dated(self, kind: Kind, text: str, earliest_s: float, latest_s: float) -> Event:
        return self.event(kind, text, _wall_time(latest_s), latest_s - earliest_s)
