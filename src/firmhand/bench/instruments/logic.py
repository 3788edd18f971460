"""A logic analyser that sigrok drives. sigrok-cli runs, and holds it, only during a capture."""

import time
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

from firmhand.bench.instruments.instrument import Instrument
from firmhand.bench.instruments.recording import CaptureRequest, Condition, no_trigger
from firmhand.drivers.instruments.sigrok.device import Device, describe, true_rate
from firmhand.model.deadline import Deadline
from firmhand.model.errors import FirmhandError
from firmhand.model.instrument import Capabilities, InstrumentKind, Reading
from firmhand.model.text import clipped, printable
from firmhand.model.units import show

if TYPE_CHECKING:
    from firmhand.formats.captures.capture import Capture

MAX_SAMPLES = 200_000_000
_USUAL_SAMPLES = 10_000_000
_USUAL_RATE_HZ = 1e6
_USUAL_DURATION_S = 1.0
_GLANCE_S = 0.002
_LETTERS: dict[Condition, str] = {
    "rising": "r",
    "falling": "f",
    "edge": "e",
    "high": "1",
    "low": "0",
}


class LogicAnalyser(Instrument):
    can_record = True
    _device: Device
    _true_rates: dict[int, int]

    def _open(self, deadline: Deadline) -> Capabilities:
        self._device, self._true_rates = describe(self.config.address, deadline), {}
        device = self._device
        for name, wire in self.config.channels.items():
            if not self._input(wire):
                raise FirmhandError(
                    "bad_config",
                    f"firmhand.toml puts {name} on {printable(wire)}, which {self.name} lacks.",
                    f"Its inputs are {', '.join(device.inputs)}.",
                )
        rates = (" to " if device.any_rate else ", ").join(show(r, "Hz") for r in device.rates_hz)
        notes = [f"sample rates: {rates}", f"triggers: {', '.join(self._conditions) or 'none'}"]
        if device.max_samples:
            notes.append(f"memory: {device.max_samples:,} samples")
        if wiring := [f"{name} on {wire}" for name, wire in self.config.channels.items()]:
            notes.append(f"wiring: {', '.join(wiring)}")
        return Capabilities(
            device.model,
            InstrumentKind.LOGIC_ANALYSER,
            channels=tuple(self._signals),
            quantities=dict.fromkeys(self._named, ""),
            notes=tuple(notes),
        )

    def _close(self) -> None:
        pass

    @property
    def _conditions(self) -> list[Condition]:
        device = self._device
        return [name for name, key in _LETTERS.items() if device.streams or key in device.triggers]

    @property
    def _named(self) -> dict[str, str]:
        """The inputs that the user has named, or all where there are no names."""
        named = {name: self._input(wire) or wire for name, wire in self.config.channels.items()}
        return named or {name: name for name in self._device.inputs}

    @property
    def _signals(self) -> dict[str, str]:
        named = self._named
        taken = {*named, *named.values()}
        return named | {name: name for name in self._device.inputs if name not in taken}

    def _input(self, typed: str) -> str | None:
        """A number is the input's place, unless an input has it for its name."""
        inputs = self._device.inputs
        spellings = {str(bit): name for name, bit in inputs.items()}
        return (spellings | {name.lower(): name for name in inputs}).get(typed.lower())

    def _signal(self, typed: str) -> str:
        signals, wire = self._signals, self._input(typed)
        for matches in (
            [name for name in signals if name == typed],
            [name for name in signals if name.lower() == typed.lower()],
            [name for name in signals if signals[name] == wire],
        ):
            if matches:
                return matches[0]
        raise FirmhandError(
            "bad_argument",
            f"{self.name} has no channel called `{printable(clipped(typed, 40))}`.",
            f"It has {', '.join(signals)}.",
        )

    def read(self, quantities: list[str], deadline: Deadline) -> list[Reading]:
        started = time.time()
        request = CaptureRequest(tuple(quantities), duration_s=_GLANCE_S)
        lines = self.record(request, deadline, lambda: None).digital
        now = time.time()
        levels = {each.name: each.starts_high ^ (len(each.edges) % 2) for each in lines}
        return [
            Reading(name, float(levels[self._signal(name)]), "", now, now - started)
            for name in quantities
        ]

    def record(
        self, request: CaptureRequest, deadline: Deadline, armed: Callable[[], None]
    ) -> "Capture":
        from firmhand.drivers.instruments.sigrok.capture import Acquisition, NeverTriggered, Plan

        signals = self._signals
        names = [*map(self._signal, request.channels)] or [*self._named]
        names += [self._signal(typed) for typed, _ in request.trigger]
        trigger = self._trigger(request)
        try:
            rate_hz = self._rate(request, deadline)
            plan = Plan(
                {name: signals[name] for name in names},
                rate_hz,
                self._samples(request, rate_hz),
                trigger,
                request.timeout_s,
                self.config.timeout_s,
            )
            capture = Acquisition(self._device, plan, deadline).run(armed, request.triggered)
        except NeverTriggered:
            raise no_trigger(self.name, request) from None
        except FirmhandError as error:
            if error.code in ("instrument_lost", "instrument_unavailable"):
                self.lose(error)
            raise
        notes = []
        if request.rate_hz and request.rate_hz != rate_hz:
            notes.append(f"It does not sample at the {show(request.rate_hz, 'Hz', 9)} asked for.")
        if capture.ticks < plan.samples:
            notes.append(f"It gave less than the {show(plan.samples / rate_hz, 's')} asked for.")
        return replace(capture, notes=tuple(notes))

    def _trigger(self, request: CaptureRequest) -> dict[str, str]:
        letters = {}
        for typed, condition in request.trigger:
            if condition not in self._conditions:
                raise FirmhandError(
                    "bad_argument",
                    f"{self.name} has no trigger for `{condition}`.",
                    f"Its triggers are: {', '.join(self._conditions) or 'none'}.",
                )
            letters[self._signals[self._signal(typed)]] = _LETTERS[condition]
        if len(letters) < len(request.trigger):
            raise FirmhandError(
                "bad_argument", "The `trigger` names one input twice.", "Give each one condition."
            )
        return letters

    def _rate(self, request: CaptureRequest, deadline: Deadline) -> int:
        device, wanted_hz = self._device, request.rate_hz
        if wanted_hz is None:
            affordable_hz = min(
                _USUAL_RATE_HZ, self._usual_samples / (request.duration_s or _GLANCE_S)
            )
            wanted_hz = max(affordable_hz, request.wanted_rate_hz or 0)
        elif wanted_hz > device.rates_hz[-1]:
            raise FirmhandError(
                "bad_argument",
                f"{self.name} cannot sample at {show(wanted_hz, 'Hz')}.",
                f"Its highest `rate` is {show(device.rates_hz[-1], 'Hz')}.",
            )
        rate_hz = device.rate_for(wanted_hz)
        if rate_hz not in self._true_rates:
            self._true_rates[rate_hz] = true_rate(device, rate_hz, deadline)
        return self._true_rates[rate_hz]

    @property
    def _usual_samples(self) -> int:
        return min(_USUAL_SAMPLES, self._device.max_samples or MAX_SAMPLES)

    def _samples(self, request: CaptureRequest, rate_hz: int) -> int:
        if request.duration_s is None:
            return max(min(round(rate_hz * _USUAL_DURATION_S), self._usual_samples), 2)
        samples = max(round(rate_hz * request.duration_s), 2)
        most = min(MAX_SAMPLES, self._device.max_samples or MAX_SAMPLES)
        if samples > most:
            raise FirmhandError(
                "capture_too_large",
                f"{show(request.duration_s, 's')} at {show(rate_hz, 'Hz')} is {samples:,} samples, "
                f"and {self.name} takes at most {most:,}.",
                f"Give a `duration` of up to {show(most / rate_hz, 's')}, or a lower `rate`.",
            )
        return samples
