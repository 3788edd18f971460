"""An I2C bus: its transactions, and what is wrong with it."""

from collections import defaultdict

import numpy as np

from firmhand.formats.captures.capture import Digital
from firmhand.formats.captures.decoders import Annotation
from firmhand.model.text import count
from firmhand.signals import edges
from firmhand.signals.buses.decoded import Decoded, at_times, folded
from firmhand.signals.buses.i2c_lines import CLOCKS_PER_BYTE, Segments, segments_of
from firmhand.signals.buses.i2c_messages import Message, mark_polls, messages_of, transactions_of
from firmhand.signals.buses.job import Feed, Job
from firmhand.signals.edges import FINE

_SPIKE_S = 50e-9  # which inputs must suppress
_LONGEST_BUSY_S = 0.1
_SMBUS_TIMEOUT_S = 0.025
_ASSUMED_CLOCK_HZ = 100e3  # turns those limits into clock periods, where there is no sample rate
_STRETCH_PERIODS = 2
_STUCK_PERIODS = 50
_ALIASED_SAMPLES = 10  # per period: a clock near the sample rate looks like a slow one
_NAMED_DEVICES = 4


def decode_i2c(job: Job) -> tuple[Decoded, Feed | None]:
    decoded = job.begin()
    scl, sda = (_filtered(job, role, decoded) for role in ("scl", "sda"))
    segments = segments_of(scl, sda, job.capture.ticks)
    rises = edges.rises(scl)
    period = edges.usual_period(np.diff(rises)) if len(rises) > 2 else None
    ticks_per_s = job.capture.rate_hz or (period or 1) * _ASSUMED_CLOCK_HZ
    decoded.summary = f"I2C {job.wiring}: no transactions"
    _report_stuck(job, decoded, scl, sda, period, ticks_per_s)
    if not segments.is_plausible and segments_of(sda, scl, job.capture.ticks).is_plausible:
        decoded.fault("SCL and SDA seem to be swapped: the other way round they carry whole bytes")
        return decoded, None
    if not period or not len(segments.starts):
        if len(rises) and not decoded.errors:
            decoded.notes.append(f"SCL has {count(len(rises), 'pulse')}, but no START is seen")
        return decoded, None

    feed = Feed.in_order(segments.tidied(), job.capture.ticks, {"address_format": "shifted"})
    found = job.run(feed, "nack|(address|data)-(read|write)")
    messages = _without_doubtful_start(messages_of(segments, found), decoded, rises)
    spells = mark_polls(messages, _LONGEST_BUSY_S * ticks_per_s, job.capture.ticks)
    step = job.capture.step
    is_coarse = np.diff(scl.edges).min() <= step and period < 4 * step
    is_broken = any(message.spare_bits and not message.is_cut for message in messages)
    is_aliased = period < _ALIASED_SAMPLES * step and not segments.is_plausible
    if is_broken and (is_coarse or is_aliased):
        decoded.findings.append(
            "The capture is too slow for this bus and has missed edges, so the bytes, ACKs and "
            "clock rate below are unreliable. Sample at least 4 times as fast as the clock"
        )
    else:
        _report_faults(job, decoded, messages)
        _report_stretching(job, decoded, segments, messages, period)
        if is_coarse:
            decoded.notes.append(
                f"With {period / step:.2g} samples per clock the timing is coarse, but every byte "
                "is whole"
            )
    if spells:
        polls = [message for message in messages if message.is_poll]
        decoded.notes.append(
            f"Acknowledge polling: {_devices(polls)} was busy after {count(len(spells), 'write')}, "
            f"for up to {job.span(max(spells))}, and left {count(len(polls), 'call')} unanswered "
            "(NACK). That is normal for an EEPROM, if the controller sends the same data again"
        )
    rows = transactions_of(messages)
    decoded.rows = folded(rows, job.time)
    decoded.labels = [_label(item) for item in found if item.text not in ("Read", "Write")]
    transactions = sum(message.is_stopped or message.is_cut for message in messages)
    answered = [m for m in messages if m.address is not None and not m.is_refused]
    decoded.values |= {
        "transactions": transactions,
        "devices": sorted({message.device for message in answered}),
        "nacks": sum(len(m.data_nacks) + (m.is_refused and not m.is_poll) for m in messages),
        "busy_polls": sum(message.is_poll for message in messages),
    }
    refusals = any(message.is_refused and not message.is_poll for message in messages)
    link = ", answered by" if refusals else " with"
    decoded.summary = (
        f"I2C {job.wiring}: {count(transactions, 'transaction')}"
        f"{f'{link} {_devices(answered)}' if answered else ', none answered'}"
        f"{job.clock(decoded, period)}{'' if decoded.findings else ', no errors'}"
    )
    return decoded, feed


def _label(item: Annotation) -> Annotation:
    kind, _, value = item.text.partition(": ")
    text = f"0x{value} {kind.split()[1]}" if kind.startswith("Address") else value or kind
    return Annotation(item.start, item.end, text)


def _devices(messages: list[Message]) -> str:
    names = sorted({message.device for message in messages})
    more = len(names) - _NAMED_DEVICES
    return ", ".join(names[:_NAMED_DEVICES]) + (f" and {more} more" if more > 0 else "")


def _filtered(job: Job, role: str, decoded: Decoded) -> Digital:
    clock = np.diff(job.lines["scl"].edges)
    shortest = min(_SPIKE_S * (job.capture.rate_hz or 0), np.median(clock) / 4 if len(clock) else 0)
    line, spikes = edges.without_spikes(job.lines[role], shortest)
    if len(spikes) and role == "scl":
        decoded.notes.append(
            f"{count(len(spikes), 'spike')} under 50 ns on {job.name(role)}, which devices should "
            f"ignore, as this decoding does, {at_times(spikes.tolist(), job.time)}"
        )
    return line


def _without_doubtful_start(
    messages: list[Message], decoded: Decoded, rises: edges.Ticks
) -> list[Message]:
    """What looks like a START at tick 0 may as well be the ACK of an earlier byte."""
    first, rest = messages[0], messages[1:]
    if first.start == 0:
        is_known = not rest or any(message.address == first.address for message in rest)
        if is_known and not first.data_nacks and not first.is_refused:
            decoded.notes.append("The first START is presumed: it lies just before the capture")
            return messages
        messages = rest
    if not messages or rises[1] < messages[0].start:
        decoded.notes.append("SCL pulses before the first START are left out")
    return messages


def _report_faults(job: Job, decoded: Decoded, messages: list[Message]) -> None:
    refused = [message for message in messages if message.is_refused and not message.is_poll]
    if refused:
        where = f" of address {_devices(refused)} (no device answered)"
        decoded.faults("NACK", where, [message.nacks[0] for message in refused], job.time)
    kinds: dict[str, list[int]] = defaultdict(list)
    for message in messages:
        if nacks := message.data_nacks:
            what = "in the middle of a read from" if message.is_read else "of a byte written to"
            kinds[f" {what} {message.device}"] += nacks.values()
    for where, ticks in kinds.items():
        decoded.faults("NACK", where, ticks, job.time)
    ended = [message for message in messages if not message.is_cut]
    broken = [message.end for message in ended if message.spare_bits]
    decoded.faults("byte", " broken off by a START or STOP", broken, job.time)
    if unended := [m.end for m in ended if m.is_read and m.data and not m.nacks]:
        decoded.notes.append(
            f"{count(len(unended), 'read')} ended with an ACK where a NACK is due, which can leave "
            f"the device holding SDA, {at_times(unended, job.time)}"
        )


def _report_stretching(
    job: Job, decoded: Decoded, segments: Segments, messages: list[Message], period: float
) -> None:
    rises, falls = edges.rises(segments.scl), edges.falls(segments.scl)
    places = np.flatnonzero(edges.within(rises, segments.starts, segments.ends))
    if not len(places) or not messages:
        return
    ends = rises[places]
    starts = falls[np.searchsorted(falls, ends) - 1]
    usual = float(np.median(ends - starts))
    is_long = ends - starts > usual + (_STRETCH_PERIODS * period + job.resolution) * FINE
    # A controller that sets its next bit only just before the rise was the one who waited.
    owners = np.searchsorted(segments.starts, ends, "right") - 1
    byte, bit = np.divmod(places - segments.first_clocks[owners], CLOCKS_PER_BYTE)
    is_read = edges.high_at(
        segments.sda, rises[(segments.first_clocks + 7).clip(0, len(rises) - 1)]
    )
    is_controllers = (bit == 8) == (is_read[owners] & (byte > 0))
    is_between = (
        (bit <= 1) & (byte == segments.bits[owners] // CLOCKS_PER_BYTE) & ~segments.is_cut[owners]
    )
    early, late = np.searchsorted(segments.sda.edges, [(starts + ends) // 2, ends])
    is_long &= ~((is_controllers | is_between) & (late > early))
    decoded.values["stretches"] = int((is_long & ~is_between).sum())
    for chosen, what in [
        (is_long & ~is_between, "Clock stretching, or a pause by the controller"),
        (
            is_long & is_between,
            "A wait before a repeated START or STOP, most often the controller's",
        ),
    ]:
        if chosen.any():
            decoded.notes.append(
                f"{what}: {job.name('scl')} is held low for up to "
                f"{job.span((ends - starts)[chosen].max() / FINE)} (usually "
                f"{job.span(usual / FINE)}), {count(int(chosen.sum()), 'time')}, "
                f"{at_times((starts[chosen] // FINE).tolist(), job.time)}"
            )


def _report_stuck(
    job: Job, decoded: Decoded, scl: Digital, sda: Digital, period: float | None, ticks_per_s: float
) -> None:
    lines = {"scl": scl, "sda": sda}
    lows = [role for role, line in lines.items() if not edges.ends_high(line)]
    since = max((int(line.edges[-1]) for line in lines.values() if len(line.edges)), default=0)
    lasted = job.capture.ticks - since
    names = " and ".join(map(job.name, lows)) + (" are" if len(lows) > 1 else " is")
    causes: dict[tuple[str, ...], str] = {
        ("sda",): "a device may be holding it in mid-byte (up to nine clocks free it), or a short",
        ("scl",): "a device or the controller holds the clock, or it has no pull-up",
    }
    cause = causes.get(tuple(lows), "no pull-ups, no power, or a hung controller")
    for role, other in (("sda", scl), ("scl", sda)):
        if not len(lines[role].edges) and len(other.edges) >= 2 * CLOCKS_PER_BYTE:
            level = edges.level_word(lines[role].starts_high)
            if role == "sda" and level == "high" and len(other.edges) <= 2 * CLOCKS_PER_BYTE + 2:
                continue  # the clocks that free a bus, or the end of a byte of ones
            why = "a short, a wrong pin, or a probe that is off"
            why = cause if level == "low" and lows == [role] else why
            decoded.fault(f"{job.name(role)} is stuck {level} while the other line moves: {why}")
            return
    if not lows:
        if not since:
            decoded.notes.append("Both lines stay high: the bus is idle")
    elif not since:
        decoded.fault(f"{names} stuck low throughout: {cause}")
    elif lasted > _STUCK_PERIODS * (period or ticks_per_s / _ASSUMED_CLOCK_HZ):
        until = f"from {job.time(since)} to the end ({job.span(lasted)})"
        if lows == ["sda"] or lasted > _SMBUS_TIMEOUT_S * ticks_per_s:
            decoded.fault(f"{names} stuck low {until}: {cause}")
        else:
            decoded.findings.append(f"{names} low {until}: stuck, or a long clock stretch")
