"""A serial line: its text, its true baud rate, and what is wrong with it."""

from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import numpy as np

from firmhand.formats.captures.capture import Digital
from firmhand.formats.captures.decoders import Annotation
from firmhand.model.text import count, printable
from firmhand.signals import edges
from firmhand.signals.buses.baud import (
    FEWEST_SAMPLES,
)
from firmhand.signals.buses.decoded import Decoded, at_times, folded
from firmhand.signals.buses.job import Feed, Job
from firmhand.signals.buses.uart_frames import Format, Stretch, better_format
from firmhand.signals.buses.uart_rate import Rate
from firmhand.signals.buses.uart_text import Word, as_rows, words_of

_SAMPLES_PER_BIT = 32
_LONGEST_IDLE_BITS = 100  # Modbus and LIN end a message at a shorter pause


_JSON_BYTES = 4096
_SPIKE_BITS = 1 / 8

_FORMAT_OPTIONS = {"baudrate", "data_bits", "parity", "invert_rx", "invert_tx"}


@dataclass(frozen=True)
class _Reading:
    """A line as sigrok is to see it: whole frames only, and idle at the high level."""

    line: Digital
    bit: float
    form: Format


def decode_uart(job: Job) -> tuple[Decoded, Feed | None]:
    decoded = job.begin()
    summaries: list[str] = []
    rows: list[Annotation] = []
    readings: dict[str, _Reading] = {}
    for role in job.lines:
        line = _Line(job, role, decoded)
        if reading := line.reading():
            readings[role] = reading
            found = job.run(_feed(job, {"rx": reading}), "rx-(data|warnings?|parity-err)")
            words, false_starts = words_of(
                found, reading.line, reading.bit, reading.form, job.capture.ticks
            )
            rows += line.report(reading, words, false_starts)
        summaries.append(f"{line.name}: {line.summary}")
    decoded.summary = f"UART {'; '.join(summaries)}"
    decoded.rows = folded(sorted(rows), job.time)
    return decoded, _feed(job, readings) if readings else None


def _feed(job: Job, readings: dict[str, _Reading]) -> Feed:
    first = next(iter(readings.values()))
    baud = max(round((job.capture.rate_hz or first.bit * 9600) / first.bit), 1)
    feed = Feed.scaled(
        {role: reading.line for role, reading in readings.items()},
        job.capture.ticks,
        _SAMPLES_PER_BIT / first.bit,
        _SAMPLES_PER_BIT * _LONGEST_IDLE_BITS,
        _SAMPLES_PER_BIT * baud,
    )
    options = {"baudrate": baud, "data_bits": first.form.data_bits, "parity": first.form.parity}
    options |= {"format": "hex", "invert_rx": "no", "invert_tx": "no"}
    return replace(feed, options={key: str(value) for key, value in options.items()})


class _Line:
    def __init__(self, job: Job, role: str, decoded: Decoded) -> None:
        self._job, self._role, self._decoded = job, role, decoded
        self._line = job.lines[role]
        self._options = options = job.stage.options
        self._rate = Rate(job, self._line, decoded)
        self._form = Format(
            int(options.get("data_bits", 8)),
            options.get("parity", "none"),
            options.get(f"invert_{role}") == "yes",
        )
        self._values: dict[str, Any] = {"measured_baud": None, "bytes": 0}
        decoded.values[role] = self._values
        self.name = printable(self._line.name)
        self.summary = "nothing decoded"

    def reading(self) -> _Reading | None:
        job = self._job
        if len(self._line.edges) < 2:
            self._report_silence()
            return None
        measured = self._rate.measure(self._form)
        bit = self._rate.asked_bit or (measured and measured.ticks)
        if not bit:
            return None
        true_bit = measured.ticks if measured else bit
        line, spikes = edges.without_spikes(self._line, min(bit, true_bit) * _SPIKE_BITS)
        if len(spikes):
            self._decoded.findings.append(
                f"{count(len(spikes), 'spike')} on {self.name} (a glitch far shorter "
                f"than a bit), left out of the decoding, {at_times(spikes.tolist(), job.time)}"
            )
        stretch = Stretch.of(line, job.capture.ticks)
        typical = self._rate.stretches if measured else [stretch]
        other = better_format(typical, true_bit, self._form)
        if other and not _FORMAT_OPTIONS & self._options.keys():
            self._decoded.notes.append(
                f"{self.name} is read as {other}, which fits better than 8N1"
            )
            self._form, other = other, None
        self._rate.report(measured, other or self._form)
        self._values |= self._rate.values
        if other:
            self._report_format(typical[0], true_bit, other)
        if bit < FEWEST_SAMPLES * job.resolution:
            self._decoded.findings.append(
                f"{self.name} cannot be decoded at {self._rate.asked} baud: a bit would last only "
                f"{bit:.2g} samples. Sample at least 4 times as fast as the baud rate"
            )
            return None
        return _Reading(self._whole_frames(line, stretch, bit), bit, self._form)

    def _whole_frames(self, line: Digital, stretch: Stretch, bit: float) -> Digital:
        line = edges.inverted(line) if self._form.is_inverted else line
        frames = stretch.frames(bit, self._form)
        first = frames[0].start if frames else self._job.capture.ticks
        if (
            len(line.edges)
            and first > 0
            and line.edges[0] < first
            and line.edges[0] < self._form.stop * bit
        ):
            self._decoded.notes.append(f"{self.name} starts inside a frame, which is left out")
        if first == 0:
            self._decoded.notes.append(
                f"{self.name} starts in what is taken for a start bit: the first byte may be wrong"
            )
        kept = line.edges[line.edges >= first]
        return Digital(line.name, True, np.insert(kept, 0, 0) if first == 0 else kept)

    def _report_silence(self) -> None:
        is_high = edges.ends_high(self._line)
        since = "".join(f" from {self._job.time(tick)}" for tick in self._line.edges)
        self.summary = f"no traffic, {edges.level_word(is_high)}{since or ' throughout'}"
        if is_high == self._form.is_inverted and not since:
            self._decoded.fault(
                f"{self.name} is stuck {edges.level_word(is_high)}, which is not the idle level: "
                "the pin is not set up, unpowered or shorted, or the line is inverted"
            )

    def _report_format(self, stretch: Stretch, bit: float, other: Format) -> None:
        changes = [
            f"{key}={new}"
            for key, new, old in [
                ("data_bits", other.data_bits, self._form.data_bits),
                ("parity", other.parity, self._form.parity),
            ]
            if new != old
        ]
        if other.is_inverted != self._form.is_inverted:
            changes.append(f"invert_{self._role}={'yes' if other.is_inverted else 'no'}")
        self._decoded.fault(
            f"{self.name} looks like {other}, not {self._form}: with {':'.join(changes)} it reads "
            f"{self._rate.sample(stretch, bit, other)}"
        )

    def report(
        self, reading: _Reading, words: list[Word], false_starts: list[int]
    ) -> list[Annotation]:
        job, decoded = self._job, self._decoded
        if self._rate.is_wrong:  # what looks like a break is then a few slow bits
            words = [Word(w.start, w.end, 0, True) if w.value is None else w for w in words]
        data = [word for word in words if word.value is not None]
        breaks = [word for word in words if word.value is None]
        framing = [word.start for word in data if word.has_framing_error]
        parity = [word.start for word in data if word.has_parity_error]
        decoded.faults("framing error", f" on {self.name}", framing, job.time)
        decoded.faults("parity error", f" on {self.name}", parity, job.time)
        decoded.faults("start bit", f" too short on {self.name}", false_starts, job.time)
        if breaks and breaks[-1].end >= job.capture.ticks:
            decoded.findings.append(
                f"{self.name} stays {edges.level_word(self._form.is_inverted)} from "
                f"{job.time(breaks[-1].start)} to the end: a break, a reset or a loss of power"
            )
        if breaks:
            decoded.notes.append(
                f"{count(len(breaks), 'break')} on {self.name}, of up to "
                f"{job.span(max(word.end - word.start for word in breaks))}, "
                f"{at_times([word.start for word in breaks], job.time)}"
            )
        wrong = len({*framing, *parity})
        verdict = f"{wrong:,} with errors" if wrong else "no framing errors"
        self.summary = f"{count(len(data), 'byte')}, {self._rate.summary}, {verdict}"
        self._values |= {
            "bytes": len(data),
            "text": bytes((word.value or 0) & 0xFF for word in data[:_JSON_BYTES]).decode(
                errors="backslashreplace"
            ),
            "format": str(self._form),
            "framing_errors": len(framing),
            "parity_errors": len(parity),
            "breaks": len(breaks),
        }
        decoded.labels = chain(decoded.labels, (word.label for word in words))
        prefix = f"{self.name} " if len(job.lines) > 1 else ""
        return as_rows(words, reading.bit, prefix, self._options.get("format"))
