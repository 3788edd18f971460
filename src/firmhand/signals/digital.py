"""What a digital channel does, in figures and in words."""

from dataclasses import dataclass, replace

import numpy as np

from firmhand.formats.captures.capture import Digital
from firmhand.model.text import count
from firmhand.signals import pulses
from firmhand.signals.edges import ends_high, level_word
from firmhand.signals.measured import Glitch, Measured
from firmhand.signals.rhythm import Rhythm, find_rhythm
from firmhand.signals.timebase import Timebase, percent

_GLITCHES_KEPT = 100
_GLITCHES_TOLD = 3
_SHORTER = 4  # times than the pulses of a steady rhythm, at least, is a glitch in it
_ALIASED_BELOW = 4  # samples in a period


@dataclass(frozen=True)
class _Separated:
    clean: Digital
    rhythm: Rhythm | None
    glitches: list[pulses.Pulse]  # the first ones
    glitch_count: int


def measure_digital(channel: Digital, time: Timebase, bit_ticks: float | None = None) -> Measured:
    """`bit_ticks` is the width of a bit that another channel could be clocking in."""
    found = _separate(channel, time, bit_ticks)
    rhythm, clean = found.rhythm, found.clean
    measured = _periodic(clean, rhythm, time) if rhythm else _aperiodic(clean, time)
    measured = replace(measured, edges=len(channel.edges))
    if not found.glitch_count:
        return measured
    told = [
        f"{level_word(each.is_high)} {time.span(each.ticks)} at {time.at(each.start)}"
        for each in found.glitches[:_GLITCHES_TOLD]
    ]
    number = f"{found.glitch_count:,} glitch{'es' if found.glitch_count > 1 else ''}"
    more = [*told[1:], "..."] if found.glitch_count > len(told) else told[1:]
    return replace(
        measured,
        finding=f"{number} ({told[0]}), otherwise {measured.finding}",
        details=([f"more glitches: {', '.join(more)}"] if more else []) + measured.details,
        glitch_count=found.glitch_count,
        glitches=[
            Glitch(time.position(each.start), time.seconds(each.ticks), each.is_high)
            for each in found.glitches
        ],
    )


def _separate(channel: Digital, time: Timebase, bit_ticks: float | None) -> _Separated:
    rhythm = find_rhythm(channel, time.step)
    whole = _Separated(channel, rhythm, [], 0)
    widths = np.diff(channel.edges)
    is_periodic = rhythm is not None and rhythm.kind == "periodic"
    if not len(widths) or (is_periodic and rhythm and not rhythm.duty_varies(time.step)):
        return whole

    def taking_out(limit: float) -> _Separated:
        is_glitch = widths <= limit
        at = np.flatnonzero(is_glitch)
        if not len(at):
            return whole
        clean = pulses.without(channel, is_glitch)
        first = [pulses.pulse(channel, index) for index in at[:_GLITCHES_KEPT]]
        return _Separated(clean, find_rhythm(clean, time.step), first, len(at))

    gaps = pulses.width_gaps(widths)
    limit = pulses.rare_short_limit(widths, gaps)
    # However many they are, short pulses are glitches if they alone spoil a steady rhythm.
    tried = {limit, min(int(widths.min()), limit), *(width for width, _ in gaps[:3])}
    if rhythm:
        usual = min(rhythm.high, rhythm.period - rhythm.high)
        tried |= {int(min(widths.min(), usual / _SHORTER)), int(usual / _SHORTER / 1.2)}
    for width in sorted(tried - {0}):
        found = taking_out(width)
        steady = found.rhythm
        if steady and not steady.duty_varies(time.step):
            is_short = width * _SHORTER <= min(steady.high_range[0], steady.low_range[0])
            if is_short and (steady.kind == "periodic" or width == limit):
                return found
    if is_periodic:
        return whole  # the narrow pulses of a PWM that varies
    if bit_ticks and not rhythm:
        limit = min(limit, int(0.7 * bit_ticks))
    if time.is_sampled or time.step > 1:  # a lone spike on a quiet line
        is_spike = widths <= 2 * time.step
        longer = widths[~is_spike].min(initial=time.ticks) if len(widths) < 1000 else 0
        if longer >= 100 * time.step and not (is_spike[1:] & is_spike[:-1]).any() and not rhythm:
            limit = max(limit, int(2 * time.step))
    return taking_out(limit) if limit else whole


def _periodic(channel: Digital, rhythm: Rhythm, time: Timebase) -> Measured:
    period, step = rhythm.period, time.step
    finding = time.frequency(period, rhythm.period_error)
    odd = rhythm.odd_periods
    details = []
    if len(odd):
        lengths, first = time.between(odd.min(), odd.max()), time.at(rhythm.odd_starts[0])
        details.append(f"{count(len(odd), 'other period')} of {lengths}, first at {first}")
    if rhythm.kind == "bursts" and odd.max() < 4 * period:
        finding += f" with {count(len(odd), 'gap')}"
    elif rhythm.kind == "bursts":
        finding += f" in {len(odd) + 1:,} bursts"
    elif rhythm.kind == "mostly periodic":
        finding = f"mostly {finding}"
    duty_varies = rhythm.duty_varies(step)
    if duty_varies:
        least, most = (percent(high / period, step / period) for high in rhythm.high_range)
        finding += f", duty varies from {least} to {most}"
    else:
        finding += f", duty {percent(rhythm.high / period, step / period)}"
    start, end = int(channel.edges[0]), int(channel.edges[-1])
    quiet = 1.5 * max(period, odd.max(initial=0))
    if start > quiet:
        finding += f", {level_word(channel.starts_high)} until {time.at(start)}"
    if time.ticks - end > quiet:
        finding += f", stays {level_word(ends_high(channel))} from {time.at(end)}"
    is_aliased = time.is_sampled and period < _ALIASED_BELOW
    if is_aliased:
        finding += f", BUT only {period:.2g} samples a period: it may be an alias, sample faster"
    details.append(
        f"high {time.between(*rhythm.high_range)}, low {time.between(*rhythm.low_range)}"
    )
    if time.is_sampled and not is_aliased and min(rhythm.high_range + rhythm.low_range) < 2:
        details.append("pulses of one sample: others may be missed")
    has_jitter = rhythm.jitter > step + (step > 1)
    if has_jitter:
        rms = time.span(rhythm.jitter_rms, rhythm.jitter_rms / 10)
        doubt = " (partly the sampling's)" if rhythm.jitter < 5 * step else ""
        details.append(f"jitter {time.span(rhythm.jitter)} p-p, {rms} rms{doubt}")
    else:
        details.append(f"no jitter above {time.span(step)}")
    if rhythm.outlier is not None:
        details.append(f"the cycle at {time.at(rhythm.outlier)} stands out")
    details.append(count(rhythm.cycles, "cycle"))
    return Measured(
        channel.name,
        rhythm.kind,
        finding,
        details,
        frequency_hz=time.rate_hz / period if time.rate_hz else None,
        period_samples=period if time.is_sampled else None,
        duty_percent=None if duty_varies else 100 * rhythm.high / period,
        high_s=_seconds(rhythm.high_range, time),
        low_s=_seconds(rhythm.low_range, time),
        jitter_s=time.seconds(rhythm.jitter) if has_jitter else None,
        may_be_aliased=is_aliased,
    )


def _seconds(extremes: tuple[int, int] | None, time: Timebase) -> list[float] | None:
    return [each / time.rate_hz for each in extremes] if extremes and time.rate_hz else None


def _aperiodic(channel: Digital, time: Timebase) -> Measured:
    edges, rests = channel.edges, level_word(channel.starts_high)
    if not len(edges):
        return Measured(channel.name, "constant", f"constant {rests}")
    if len(edges) == 1:
        finding = f"{'falls' if channel.starts_high else 'rises'} once, at {time.at(edges[0])}"
        return Measured(channel.name, "few edges", finding)
    widths = np.diff(edges)
    highs, lows = widths[int(channel.starts_high) :: 2], widths[1 - channel.starts_high :: 2]
    high, low = (
        (int(each.min()), int(each.max())) if len(each) else None for each in (highs, lows)
    )
    measured = Measured(
        channel.name, "few edges", "", high_s=_seconds(high, time), low_s=_seconds(low, time)
    )
    if len(edges) == 2:
        lone = f"one {level_word(not channel.starts_high)} pulse of {time.span(widths[0])}"
        return replace(measured, finding=f"{lone} at {time.at(edges[0])}")
    assert high and low
    details = [
        f"high {time.between(*high)}, low {time.between(*low)}",
        f"from {time.at(edges[0])} to {time.at(edges[-1])}, then {level_word(ends_high(channel))}",
    ]
    if len(edges) < 5:
        cycle = time.frequency(float(edges[2] - edges[0]), time.step)
        finding = f"only {len(edges)} edges, too few to tell if it repeats (one cycle: {cycle})"
        return replace(measured, finding=finding, details=details)
    shortest = int(widths.argmin())
    finding = f"not periodic, {len(edges):,} edges, shortest pulse {time.span(widths[shortest])}"
    details.insert(0, f"that pulse is at {time.at(edges[shortest])}")
    is_aliased = time.is_sampled and bool((widths[pulses.some(len(widths))] == 1).mean() > 0.1)
    if is_aliased:
        finding += ", BUT many last one sample: others may be missed, sample faster"
    return replace(
        measured, kind="not periodic", finding=finding, details=details, may_be_aliased=is_aliased
    )
