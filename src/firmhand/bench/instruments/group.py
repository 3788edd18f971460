"""A project's instruments, each with the thread that tends it between calls."""

import logging
import threading
import time
from collections.abc import Callable, Mapping
from pathlib import Path

from firmhand.bench.instruments.instrument import Instrument
from firmhand.bench.instruments.pins import PinMonitor
from firmhand.bench.instruments.scpi import ScpiInstrument
from firmhand.bench.left_free import left_free
from firmhand.config.instruments import InstrumentConfig
from firmhand.journal.store import Journal
from firmhand.model.deadline import Deadline
from firmhand.model.errors import FirmhandError
from firmhand.model.text import printable, suggestion

_AFTER_FAILURE_S = 0.5
_CLOSE_WAIT_S = 2.0
_NEED_NO_NEW_LINK = {"limits", "deny"}


def _make(name: str, config: InstrumentConfig, journal: Journal, project: Path) -> Instrument:
    if config.kind == "pin-monitor":
        return PinMonitor(name, config, journal, project)
    if config.kind == "sigrok":
        from firmhand.bench.instruments.logic import LogicAnalyser  # which loads numpy

        return LogicAnalyser(name, config, journal, project)
    return ScpiInstrument(name, config, journal, project)


class _Tender:
    def __init__(self, instrument: Instrument, idle_s: float) -> None:
        self._instrument, self._idle_s = instrument, idle_s
        self._closed_because = ""
        self._thread = threading.Thread(target=self._keep_tending, daemon=True)
        self._thread.start()

    def _keep_tending(self) -> None:
        instrument = self._instrument
        while not self._closed_because:
            instrument.wake.clear()
            due_in_s = _AFTER_FAILURE_S
            try:
                due_in_s = instrument.tend()
                self._let_go_if_idle()
            except FirmhandError:
                pass  # the instrument has journalled what matters of it
            except Exception:
                logging.exception("tending %s", instrument.name)
            if not self._closed_because:
                instrument.wake.wait(due_in_s)
        with instrument.lease("closing", Deadline(float("inf"))):
            instrument.let_go(self._closed_because)

    def _let_go_if_idle(self) -> None:
        instrument = self._instrument
        is_idle = not instrument.busy_with and time.monotonic() - instrument.used_s > self._idle_s
        if is_idle and instrument.capabilities and instrument.may_be_let_go:
            with instrument.lease("closing", Deadline(0)):
                instrument.let_go("idle")

    def close(self, why: str, wait_s: float | None) -> None:
        """Its thread lets go, once any call in progress has ended."""
        self._closed_because, self._instrument.released = why, True
        self._instrument.wake.set()
        self._thread.join(wait_s)


class Instruments:
    def __init__(self, journal: Journal, project: Path, idle_s: float) -> None:
        self.all: dict[str, Instrument] = {}  # replaced and never changed
        self._journal, self._project, self._idle_s = journal, project, idle_s
        self._tenders: dict[str, _Tender] = {}

    def reconfigure(self, configs: Mapping[str, InstrumentConfig]) -> None:
        """Touch only those whose links have changed."""
        kept = {}
        released = {name for name, each in self.all.items() if each.released}
        released |= left_free(self._project) - self.all.keys()
        for name, instrument in self.all.items():
            config = configs.get(name)
            if config and _link_of(config) == _link_of(instrument.config):
                instrument.config, kept[name] = config, instrument
            else:
                why = "its settings have changed" if config else "it has left the project file"
                self._tenders.pop(name).close(why, _CLOSE_WAIT_S)
        self.all = {
            name: kept.get(name) or self._add(name, config, released=name in released)
            for name, config in configs.items()
        }

    def _add(self, name: str, config: InstrumentConfig, *, released: bool) -> Instrument:
        instrument = _make(name, config, self._journal, self._project)
        instrument.released = released
        self._tenders[name] = _Tender(instrument, self._idle_s)
        return instrument

    def find(
        self, name: str | None, able: Callable[[Instrument], bool] = lambda instrument: True
    ) -> Instrument:
        """With no name, the only one that is `able`."""
        instruments = self.all
        if name in instruments:
            return instruments[name]
        candidates = [each.name for each in instruments.values() if able(each)]
        if name is None and len(candidates) == 1:
            return instruments[candidates[0]]
        if not instruments or (name is None and not candidates):
            raise FirmhandError(
                "no_instrument",
                f"firmhand.toml has no instrument{' that can do this' if instruments else ''}.",
                'Call `discover` with kind="instruments", then `configure` with an `instrument`.',
            )
        if name is None:
            raise FirmhandError(
                "which_instrument",
                "The project has several instruments.",
                f"Give `name`: {', '.join(candidates)}.",
            )
        raise FirmhandError(
            "unknown_instrument",
            f"There is no instrument called {printable(name)}.",
            f"{suggestion(name, instruments)} There are: {', '.join(instruments)}.".strip(),
        )

    def owner_of(self, source: str) -> tuple[Instrument, str] | None:
        """For `psu` or `psu.ch1.current`: the instrument, and what is named on it."""
        name, _, part = source.strip().partition(".")
        return (self.all[name], part.strip()) if name in self.all else None

    def set_marks(self) -> None:
        """What they see from here on is the answer to what is about to be done."""
        for instrument in self.all.values():
            instrument.mark = self._journal.cursor

    def close(self) -> None:
        for tender in self._tenders.values():
            tender.close("firmhand is stopping", None)


def _link_of(config: InstrumentConfig) -> dict[str, object]:
    return config.model_dump(exclude=_NEED_NO_NEW_LINK)
