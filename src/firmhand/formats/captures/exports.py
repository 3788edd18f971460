"""CSV exports of oscilloscopes, logic analysers and spectrum analysers."""

import csv
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from firmhand.formats.captures import limits
from firmhand.formats.captures.capture import Capture, Spectrum
from firmhand.formats.captures.cells import MAX_FILLED_CELLS
from firmhand.formats.captures.changes import sampling_step
from firmhand.formats.captures.channels import (
    check_pods,
    digital_of,
    is_logic,
    require_logic,
    sampled,
    scaled,
)
from firmhand.formats.captures.headings import (
    Labelled,
    doubted_title,
    empty_columns,
    is_frequency,
    label,
    settings_of,
    stated_rate,
    stated_start,
)
from firmhand.formats.captures.limits import Malformed, check_size
from firmhand.formats.captures.table import Pieces, Table, read_table
from firmhand.model.text import clipped, count

_Times = NDArray[np.float64]
_BLOCK = 1 << 16


def read_csv(pieces: Pieces) -> Capture:
    try:
        table = read_table(pieces)
    except (csv.Error, ValueError) as error:
        raise Malformed(f"is not a table of samples ({error})") from None
    capture = _capture_of(table)
    if empty := empty_columns(table):
        note = f"No values under {clipped(', '.join(empty), 100)}."
        return replace(capture, notes=(*capture.notes, note))
    return capture


def _capture_of(table: Table) -> Capture:
    settings = settings_of(table)
    columns = label(table, settings)
    rate = stated_rate(settings)
    notes: tuple[str, ...] = ()
    if columns[0].role == "channel" and len(columns) > 1 and _only_rises(columns[0]):
        columns[0], notes = _as_axis(columns[0])
    sweep = None if rate else _sweep_among(columns)
    axis = sweep or next((each for each in columns if each.role == "time"), columns[0])
    channels = [each for each in columns if each.role == "channel" and each is not sweep]
    if not channels:
        raise Malformed("has no column of samples")
    check_pods(channels)
    if sweep or axis.role == "frequency":
        return Capture(None, 0, spectra=tuple(_spectrum(axis, each) for each in channels))
    if axis.role == "channel":
        return _by_row(table, channels, rate, stated_start(settings))
    if not all(_same(axis, each) for each in columns if each.role == "time"):
        return _lists_side_by_side(columns)
    times = _times(axis)
    if axis.role == "time" and axis.column.is_whole and not axis.unit:
        notes = ("Its times are whole numbers with no unit, and were taken for seconds.",)
    if table.sigrok_channels and rate:
        return _by_sample_number(channels, _sigrok_samples(times, rate), rate, 0.0)
    if axis.role == "count":
        start_s = stated_start(settings) + times[0] / (rate or 1)
        capture = _by_sample_number(channels, times - times[0], rate, start_s)
    else:
        capture = _timed(channels, times, rate)
    return replace(capture, notes=notes + capture.notes)


def _only_rises(first: Labelled) -> bool:
    values = first.column.values
    return not first.unit and len(values) > 2 and bool((np.diff(values) > 0).all())


def _as_axis(first: Labelled) -> tuple[Labelled, tuple[str, ...]]:
    if first.column.is_whole:
        return replace(first, role="count"), ("Its first column was taken for sample numbers.",)
    return replace(first, role="time"), ("Its first column was taken for seconds.",)


def _sweep_among(columns: list[Labelled]) -> Labelled | None:
    """A later column of frequencies. Against times, or going to and fro, those are readings."""
    if columns[0].role == "frequency" or not any(each.unit.startswith("dB") for each in columns):
        return None
    if any(each.role == "time" and np.ptp(each.column.values) for each in columns):
        return None
    for each in filter(is_frequency, columns):
        steps = np.diff(each.column.values)
        if steps.any() and ((steps >= 0).all() or (steps <= 0).all()):
            return each
    return None


def _by_row(table: Table, channels: list[Labelled], rate: float | None, start_s: float) -> Capture:
    """With no column of times, a row's place is its time, so an empty one must keep its place."""
    notes = []
    if title := doubted_title(table):
        notes.append(f"`{title}` was taken for a title, not for a sample.")
    length, spacing = len(channels[0].column.values), 0
    if len(table.empty_rows) and length > 1:
        between = np.bincount(table.empty_rows, minlength=length)[1:length]
        spacing = int(between.min())  # some programs end every line twice
        missing = np.repeat(np.arange(1, length), (between - spacing) // (spacing + 1))
        check_size(len(missing) * len(channels), MAX_FILLED_CELLS, "empty cells")
        if len(missing):
            notes.append(f"It has {count(len(missing), 'empty row')}, taken for missing samples.")
            channels = [_with_gaps(each, missing) for each in channels]
    if table.empty_rows_above > spacing:
        notes.append("What is empty above its first number was not counted as samples.")
    return replace(sampled(channels, rate, start_s), notes=tuple(notes))


def _with_gaps(channel: Labelled, before: NDArray[np.int64]) -> Labelled:
    values = np.insert(channel.column.values, before, np.nan)
    return replace(channel, column=replace(channel.column, values=values))


def _same(one: Labelled, other: Labelled) -> bool:
    return np.array_equal(one.column.values, other.column.values, equal_nan=True)


def _times(axis: Labelled, rows: slice | NDArray[np.bool_] = slice(None)) -> _Times:
    times = scaled(axis)[rows]
    for is_wrong, what in (
        (~np.isfinite(times), "has no time"),
        (np.append(False, times[1:] < times[:-1]), "goes back in time"),
    ):
        if is_wrong.any():
            raise Malformed(f"{what} in row {is_wrong.argmax() + 1:,} of its samples")
    return times


def _spectrum(axis: Labelled, levels: Labelled) -> Spectrum:
    if levels.unit != "dBm":
        raise Malformed("is a spectrum whose levels are not marked as dBm")
    order = slice(None, None, -1 if axis.column.values[0] > axis.column.values[-1] else 1)
    return Spectrum(levels.name, _times(axis, order), levels.column.values[order])


def _sigrok_samples(times: _Times, rate: float) -> _Times:
    """Release 0.5 counts from one period, and cuts the period down to a whole number of its unit,
    so its times are wrong at most rates. Later ones count from 0, in a unit that suits the rate."""
    if times[0] > 0:
        return np.rint(times / float(times[0])) - 1
    if len(times) > 1 and _even_step(times) and np.diff(times).max() < 2.5 * np.diff(times).min():
        return np.arange(len(times), dtype=np.float64)
    unit = next(1000.0**power for power in range(20) if 1000.0**power >= rate)
    return np.rint(times * rate / (unit if (times == np.rint(times)).all() else 1))


def _by_sample_number(
    channels: list[Labelled], numbers: _Times, rate: float | None, start_s: float
) -> Capture:
    if (np.diff(numbers) == 1).all():
        return sampled(channels, rate, start_s)
    require_logic(channels)
    check_size(numbers[-1], limits.MAX_TICKS, "samples")
    ticks = numbers.astype(np.int64)
    digital = tuple(each for channel in channels for each in digital_of(channel, ticks))
    return Capture(rate, int(ticks[-1]) + 1, digital, start_s=float(start_s))


def _even_step(times: _Times) -> float | None:
    """Allows for times that are written with too few digits."""
    if len(times) < 2 or times[-1] == times[0]:
        return None
    step = float(times[-1] - times[0]) / (len(times) - 1)
    has_repeats = np.count_nonzero(times[1:] == times[:-1]) > 0.05 * (len(times) - 1)
    rounding = np.diff(times).max() if has_repeats else 0.6 * step
    offsets = np.arange(min(_BLOCK, len(times))) * step
    error = max(
        np.abs(block - offsets[: len(block)] - (times[0] + at * step)).max()
        for at in range(0, len(times), _BLOCK)
        for block in [times[at : at + _BLOCK]]
    )
    return step if error <= rounding else None


def _timed(channels: list[Labelled], times: _Times, stated: float | None) -> Capture:
    step = _even_step(times)
    if all(map(is_logic, channels)):
        changed = np.any([np.diff(each.column.values) != 0 for each in channels], axis=0)
        if not step or len(times) < 8 or changed.mean() > 0.75:
            return _change_list([(channel, times) for channel in channels])
    if not step:
        require_logic(channels)
        return _change_list([(channel, times) for channel in channels])
    # A stated rate is exact, but may be the scope's own and not that of the saved points.
    rate = stated if stated and abs(stated * step - 1) < 0.002 else 1 / step
    nearest = float(f"{rate:.4g}")
    is_rounding = abs(nearest / rate - 1) * len(times) < 0.05
    return sampled(channels, nearest if is_rounding else rate, times[0])


def _lists_side_by_side(columns: list[Labelled]) -> Capture:
    """Logic 1 can give each channel its own column of times."""
    require_logic([each for each in columns if each.role == "channel"])
    lists = []
    times = np.zeros(0)
    for each in columns:
        if each.role == "time":
            times = _times(each, ~np.isnan(each.column.values))
        elif each.role == "channel" and len(times):
            lists.append((each, times))
    return _change_list(lists)


def _change_list(lists: list[tuple[Labelled, _Times]]) -> Capture:
    start = min(times[0] for _, times in lists)
    end = max(times[-1] for _, times in lists)
    gaps = np.concatenate([np.diff(times) for _, times in lists])
    rate = 1e12 if gaps[gaps > 0].min(initial=1) < 1.9e-9 else 1e9
    check_size((end - start) * rate, limits.MAX_TICKS, "steps of time")
    digital = tuple(
        each
        for channel, times in lists
        for each in digital_of(channel, np.rint((times - start) * rate).astype(np.int64))
    )
    return Capture(
        rate,
        round((end - start) * rate) + 1,
        digital,
        is_sampled=False,
        start_s=float(start),
        step=sampling_step(digital, rate),
    )
