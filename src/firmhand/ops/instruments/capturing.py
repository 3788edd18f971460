"""Record once, or again and again until something shows; then save it, and journal what came."""

import threading
import time
from dataclasses import dataclass, fields, replace
from typing import TYPE_CHECKING

from firmhand.bench.instruments.capture_store import new_path
from firmhand.bench.instruments.instrument import Instrument
from firmhand.bench.instruments.recording import NO_TRIGGER, CaptureRequest, Recorder
from firmhand.model.errors import FirmhandError, file_error
from firmhand.model.events import Kind
from firmhand.model.text import count, printable
from firmhand.model.units import show
from firmhand.ops.arguments import bad_argument
from firmhand.ops.call import Call
from firmhand.ops.instruments.capture_answer import CaptureAnswer, answer, decoded_from
from firmhand.ops.instruments.capture_arguments import with_signal_names

if TYPE_CHECKING:
    from firmhand.formats.captures.capture import Capture
    from firmhand.signals.buses.decoded import Decoded

_BUSY_WAIT_S = 5.0
_ANSWERING_S = 600.0


@dataclass(frozen=True)
class Order:
    request: CaptureRequest
    decode: str | None
    plot: bool
    repeats: bool
    pulse_s: float | None  # what ends the repeats; with None, a decode error does

    @property
    def sought(self) -> str:
        return f"pulse under {show(self.pulse_s, 's')}" if self.pulse_s else "decode error"


@dataclass(frozen=True)
class Searched(CaptureAnswer):
    found: bool
    captures: int
    covered_s: float
    elapsed_s: float

    @property
    def ok(self) -> bool:
        return self.found


class Capturing:
    def __init__(
        self, call: Call, instrument: Instrument, order: Order, armed: threading.Event | None = None
    ) -> None:
        assert isinstance(instrument, Recorder)
        self._call, self._instrument, self._order = call, instrument, order
        self._record = instrument.record
        self._armed = armed or threading.Event()
        self._path = new_path(call.bench.project, instrument.name, is_recording=True)
        self._armed_s = time.monotonic()  # for the first time
        self._trigger: tuple[float, float] | None = None  # its time and lag, until journalled
        self._decoded: Decoded | None = None

    def run(self) -> CaptureAnswer:
        call, instrument = self._call, self._instrument
        try:
            with (
                instrument.lease("capture", call.deadline.renewed(_BUSY_WAIT_S)),
                instrument.using("capture", call.deadline) as capabilities,
            ):
                self._prepare(capabilities.channels)
                if self._order.repeats:
                    return self._search()
                return self._answer(self._once(self._order.request.timeout_s))
        except FirmhandError as error:
            if self._armed.is_set():
                instrument.note(Kind.CAPTURE, f"ended: {error.code}: {error.seen}")
            raise

    def _prepare(self, known: tuple[str, ...]) -> None:
        order, wiring = self._order, self._instrument.config.channels
        if order.decode:
            from firmhand.bench.instruments.decoding import stages_of

            decode = with_signal_names(order.decode, wiring)
            # This also refuses a bad spec before anything is captured.
            used = stages_of(decode, list(dict.fromkeys([*wiring, *known])))[0].channels.values()
            channels = order.request.channels or tuple(wiring)
            channels = tuple(dict.fromkeys([*channels, *used])) if channels else ()
            request = replace(order.request, channels=channels)
            self._order = replace(order, decode=decode, request=request)

    def _once(self, timeout_s: float) -> "Capture":
        request, began, heard = self._order.request, time.time(), []

        def triggered(at: float, lag_s: float) -> None:
            heard.append(at)
            self._trigger = (at, lag_s)
            if not self._order.repeats:
                self._journal_trigger()

        request = replace(request, timeout_s=timeout_s, triggered=triggered)
        deadline = self._call.deadline.renewed(timeout_s + (request.duration_s or 0) + _ANSWERING_S)
        capture = self._record(request, deadline, lambda: self._on_armed(began))
        if request.trigger and not heard:
            now = time.time()
            self._trigger = (now, now - began)
        self._call.deadline = deadline.renewed(_ANSWERING_S)
        return capture

    def _on_armed(self, began: float) -> None:
        if not self._armed.is_set():
            awaited = self._order.request.awaited
            text = f"armed, waiting for {awaited}" if awaited else "recording"
            self._journal(text, time.time(), time.time() - began)
            self._armed_s = time.monotonic()
            self._armed.set()

    def _journal_trigger(self) -> None:
        if self._trigger:
            self._journal(f"triggered by {self._order.request.awaited}", *self._trigger)
            self._trigger = None

    def _journal(self, text: str, at: float, lag_s: float) -> None:
        instrument = self._instrument
        instrument.journal.extend([instrument.event(Kind.CAPTURE, printable(text), at, lag_s)])

    def _search(self) -> Searched:
        order = self._order
        capture = self._once(order.request.timeout_s)
        captures, covered_s = 1, 0.0
        while True:
            elapsed_s = time.monotonic() - self._armed_s
            finding = self._finding(capture)
            covered_s += capture.ticks / (capture.rate_hz or 1)
            left_s = order.request.timeout_s - (time.monotonic() - self._armed_s)
            if finding or left_s <= 0:
                break
            self._call.progress(count(captures, "capture"), elapsed_s / order.request.timeout_s)
            try:
                capture = self._once(left_s)
            except FirmhandError as error:
                if error.code != NO_TRIGGER:
                    raise
                elapsed_s = time.monotonic() - self._armed_s
                break
            captures += 1
        elapsed_s = max(elapsed_s, covered_s)  # the clock starts as the first samples arrive
        effort = (
            f"{count(captures, 'capture')} covered {show(covered_s, 's', 3)} of the "
            f"{show(elapsed_s, 's', 3)} elapsed ({covered_s / elapsed_s:.0%})"
        )
        lead = f"Found {finding}. {effort}; this is the last."
        if not finding:
            lead = f"No {order.sought} was seen. {effort}, and the rest is unknown. The last one:"
        plain = self._answer(capture, lead)
        return Searched(
            **{each.name: getattr(plain, each.name) for each in fields(plain)},
            found=bool(finding),
            captures=captures,
            covered_s=covered_s,
            elapsed_s=elapsed_s,
        )

    def _finding(self, capture: "Capture") -> str:
        from firmhand.signals.levels import to_digital
        from firmhand.signals.pulses import first_short_pulse
        from firmhand.signals.timebase import Timebase

        order = self._order
        if not capture.rate_hz:
            raise bad_argument("`until` needs a signal over time, and this is a spectrum.")
        if order.pulse_s is None:
            assert order.decode
            self._decoded = decoded_from(self._call, capture, order.decode, self._path.parent)
            return "a decode error" if self._decoded.errors else ""
        check_resolution(order.pulse_s, capture.rate_hz)
        lines = replace(capture, digital=(*capture.digital, *map(to_digital, capture.analog)))
        # A pulse is up to a sample longer than its count, and must be short even so.
        pulse = first_short_pulse(lines, order.pulse_s - 0.999 / capture.rate_hz)
        if pulse is None:
            return ""
        times, level = Timebase.of(capture), "high" if pulse.is_high else "low"
        return (
            f"a {level} pulse of {times.span(pulse.ticks)} on {printable(pulse.channel)}, "
            f"at {times.at(pulse.start)}"
        )

    def _answer(self, capture: "Capture", lead: str = "") -> CaptureAnswer:
        from firmhand.formats.captures.sigrok import write_sr

        call, order, path = self._call, self._order, self._path
        self._journal_trigger()
        try:
            write_sr(capture, path)
        except OSError as error:
            path.unlink(missing_ok=True)
            error.filename = str(path)
            raise file_error(error).after("The recording was made, and is lost.") from None
        self._instrument.note(Kind.CAPTURE, f"ended, saved in {call.shown(path)}")
        try:
            decode = self._decoded or order.decode
            return answer(call, capture, path, decode, order.plot, lead=lead)
        except FirmhandError as error:
            saved = f"The capture is saved in {call.shown(path)}, for `read_capture`."
            raise error.after(saved) from None


def check_resolution(pulse_s: float, rate_hz: float) -> None:
    if round(pulse_s * rate_hz, 6) < 2:
        raise bad_argument(
            f"At {show(rate_hz, 'Hz')}, no pulse can be shown to be under {show(pulse_s, 's')}.",
            f"That takes a `rate` of at least {show(2 / pulse_s, 'Hz')}; or give a longer `until`.",
        )
