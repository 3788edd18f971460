"""Record from a logic analyser with sigrok-cli.

A device that streams is read without end, and the trigger is found here. libsigrok 0.5.2 would
look for it in software too, but its drivers then stop early (demo), count the wait as samples
(beaglelogic), or have no trigger at all (ftdi-la). A device with a memory uses its own trigger.
"""

import contextlib
import re
import time
from collections.abc import Callable
from dataclasses import dataclass

from firmhand.drivers.instruments.sigrok.device import Device, unavailable
from firmhand.drivers.instruments.sigrok.program import Sigrok
from firmhand.drivers.instruments.sigrok.samples import Window
from firmhand.drivers.programs import guarded
from firmhand.formats.captures.capture import Capture
from firmhand.model.deadline import Deadline
from firmhand.model.errors import FirmhandError
from firmhand.model.units import show

PRE_TRIGGER_PERCENT = 10
_POLL_S = 0.01
_STARTING_S = 30.0
_SETTLING_S = 0.3  # drivers announce the start just before or after they arm the device
_DOWNLOAD_S = 60.0  # a memory is emptied over a serial line, and passed on only when it all is in
_STOPPING_S = 1.0
_CLOCK_ERROR = 1e-3  # between the analyser and this computer, with room to spare
_PACKET = re.compile(r"cli: Received SR_DF_LOGIC \((\d+) bytes, unitsize = (\d+)\)")
_COMPLAINT = re.compile(r"(?!srd?:|cli:|Press any key)|.*(?:fail|error|unable|cannot)", re.I)


@dataclass(frozen=True)
class Plan:
    inputs: dict[str, str]  # by the name that each is to have
    rate_hz: int  # one that the device keeps to
    samples: int
    trigger: dict[str, str]  # inputs, and sigrok's letters
    timeout_s: float  # for the trigger
    silence_s: float  # after which the device is taken to be gone


class NeverTriggered(Exception):
    pass


class _Guarded(Sigrok):
    def __init__(self, arguments: list[str]) -> None:
        super().__init__(arguments)
        # One that waits for a trigger writes nothing, so it would never notice that we have gone.
        self._ending = contextlib.ExitStack()
        self._ending.enter_context(guarded(self._process))

    def close(self) -> None:
        with self._ending:
            super().close()

    def has_logged(self, words: str) -> bool:
        return any(words in line for line in self.errors)


class Acquisition:
    def __init__(self, device: Device, plan: Plan, deadline: Deadline) -> None:
        self._device, self._plan, self._deadline = device, plan, deadline
        self._lead = plan.samples * PRE_TRIGGER_PERCENT // 100 if plan.trigger else 0
        trigger = {device.inputs[name]: letter for name, letter in plan.trigger.items()}
        self._window = Window(
            {name: device.inputs[each] for name, each in plan.inputs.items()},
            plan.samples,
            trigger if device.streams else {},
            self._lead,
        )
        self._unit = 0
        self._idle_at = time.time()  # the last moment at which it had surely not begun

    def run(self, armed: Callable[[], None], triggered: Callable[[float, float], None]) -> Capture:
        with _Guarded(self._arguments()) as sigrok:
            self._await_start(sigrok)
            if self._device.streams:
                tick = self._stream(sigrok, armed, triggered)
            else:
                tick = self._download(sigrok, armed)
        window = self._window
        return Capture(self._plan.rate_hz, window.kept, window.channels(), trigger=tick)

    def _arguments(self) -> list[str]:
        device, plan = self._device, self._plan
        config, until = f"samplerate={plan.rate_hz}", ["--continuous"]
        if not device.streams:
            until = ["--samples", str(plan.samples)]
            if plan.trigger:
                until += ["--triggers", ",".join(map("=".join, plan.trigger.items()))]
            if device.keeps_pre_trigger:
                config += f":captureratio={PRE_TRIGGER_PERCENT if plan.trigger else 0}"
        return [
            *("--driver", device.spec, "--config", config, *until, "--loglevel", "4"),
            *("--channels", ",".join(device.to_enable(plan.inputs.values()))),
            *("--output-format", "binary"),
        ]

    def _await_start(self, sigrok: _Guarded) -> None:
        patience = self._deadline.renewed(_STARTING_S)
        while True:
            now, has_ended = time.time(), sigrok.status is not None
            log = "\n".join(sigrok.errors)
            if "Received SR_DF_" in log:
                return
            if "Starting" not in log:
                self._idle_at = now
            if has_ended or patience.passed():
                raise unavailable(self._device.spec, _complaints(sigrok))
            patience.sleep(_POLL_S)

    def _take(self, sigrok: _Guarded, data: bytes) -> None:
        # A packet is logged before it is written.
        self._unit = self._unit or int(_PACKET.findall("\n".join(sigrok.errors))[-1][1])
        self._window.feed(data, self._unit)

    def _stream(
        self, sigrok: _Guarded, armed: Callable[[], None], triggered: Callable[[float, float], None]
    ) -> int | None:
        plan, window = self._plan, self._window
        silence, waiting = self._deadline.renewed(plan.silence_s), None
        try:
            while not window.is_full:
                data, was_waiting = sigrok.read(), window.start is None
                is_silent = silence.passed()
                if not data:
                    if data is None or is_silent or sigrok.has_logged("SR_DF_END"):
                        self._take_the_rest(sigrok)
                    continue
                silence = silence.renewed(plan.silence_s)
                self._take(sigrok, data)
                if waiting is None:
                    armed()
                    waiting = self._deadline.renewed(plan.timeout_s)
                if was_waiting and window.start is not None:
                    triggered(*self._time_of(window.start + (window.trigger_tick or 0)))
                elif was_waiting and waiting.passed():
                    raise NeverTriggered
        finally:
            sigrok.stop(_STOPPING_S)  # a device that is not told to stop may stay busy
        return window.trigger_tick

    def _take_the_rest(self, sigrok: _Guarded) -> None:
        complaints, window = _complaints(sigrok), self._window
        sigrok.stop()
        for data in sigrok.chunks(self._deadline.renewed(self._plan.silence_s)):
            self._take(sigrok, data)
        if window.is_full:
            return
        rate, said = self._plan.rate_hz, " | ".join(complaints[-2:])
        how_far = f"{show(window.kept / rate, 's')} of {show(self._plan.samples / rate, 's')}"
        if window.start is None:
            how_far = f"{show(window.seen / rate, 's')}, before any trigger"
        raise FirmhandError(
            "instrument_lost",
            f"The analyser stopped sending after {how_far}"
            + (f', and sigrok-cli says "{said}".' if said else "."),
            f"Check its cable. If it is still there, {show(rate, 'Hz')} is more than its link "
            "carries: use a lower `rate`, or fewer `channels`.",
        )

    def _time_of(self, sample: int) -> tuple[float, float]:
        """It was taken before it came here, and no sooner than its number allows."""
        now = time.time()
        earliest = self._idle_at + sample / self._plan.rate_hz * (1 - _CLOCK_ERROR)
        return now, now - (earliest if earliest <= now else self._idle_at)

    def _download(self, sigrok: _Guarded, armed: Callable[[], None]) -> int | None:
        plan, window = self._plan, self._window
        if plan.trigger:  # a device may ignore its trigger until it has the samples to lead it
            self._deadline.sleep(_SETTLING_S + self._lead / plan.rate_hz)
        armed()
        longest_s = plan.samples / plan.rate_hz + plan.silence_s
        patience = self._deadline.renewed(
            longest_s + (plan.timeout_s if plan.trigger else _DOWNLOAD_S)
        )
        while (data := sigrok.read()) is not None:
            if data:
                self._take(sigrok, data)
                patience = patience.renewed(longest_s)
            if patience.passed():
                if plan.trigger and not window.seen:
                    raise NeverTriggered
                break
        if not window.kept or not sigrok.has_logged("SR_DF_END"):
            raise unavailable(self._device.spec, _complaints(sigrok) or ["too few samples came"])
        _, marked, after = "\n".join(sigrok.errors).rpartition("cli: Received SR_DF_TRIGGER")
        tick = window.seen - sum(int(size) // self._unit for size, _ in _PACKET.findall(after))
        return tick if marked and plan.trigger and tick < window.kept else None


def _complaints(sigrok: Sigrok) -> list[str]:
    """Its own words among the log's, but for the first line, which may have lost its start."""
    return [
        re.sub(r"^sr: \[.*?\] ", "", line) for line in sigrok.errors[1:] if _COMPLAINT.match(line)
    ]
