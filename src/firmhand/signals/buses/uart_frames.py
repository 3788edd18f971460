"""Try a bit time and a frame format on a line's edges, to learn which of them fit."""

from bisect import bisect_left, bisect_right
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple, Self

from firmhand.formats.captures.capture import Digital

EXAMINED_EDGES = 600
_PARITY_LETTERS = {"none": "N", "even": "E", "odd": "O", "zero": "S", "one": "M", "ignore": "X"}
TEXT_CONTROLS, TEXT_SHARE = "\t\n\r\x1b", 0.9
_TEXT = frozenset([*range(0x20, 0x7F), *TEXT_CONTROLS.encode()])
_SYNC_FRAMES = 24
_FALSE_START = 0.5  # bits


@dataclass(frozen=True)
class Format:
    data_bits: int = 8
    parity: str = "none"
    is_inverted: bool = False

    @property
    def stop(self) -> int:
        """The number of bits before the stop bit."""
        return 1 + self.data_bits + (self.parity != "none")

    def __str__(self) -> str:
        return f"{self.data_bits}{_PARITY_LETTERS[self.parity]}1{' inverted' * self.is_inverted}"


class Frame(NamedTuple):
    start: int
    edges: list[int]  # from the start; the first ends the start bit
    value: int
    is_break: bool
    is_bad: bool  # in its stop bit or its parity
    error: float  # how far its worst edge lies from a boundary between bits, in bits


@dataclass(frozen=True)
class Stretch:
    """Some edges of a line: enough to judge it by."""

    starts_high: bool
    edges: list[int]
    end: int
    origin: int  # the tick from which the others are counted

    @classmethod
    def of(cls, line: Digital, ticks: int, skip: int = 0, most: int = EXAMINED_EDGES) -> Self:
        origin = int(line.edges[skip - 1]) if skip else 0
        end = int(line.edges[skip + most]) if len(line.edges) > skip + most else ticks
        edges = line.edges[skip : skip + most] - origin
        return cls(line.starts_high ^ (skip % 2 == 1), edges.tolist(), end - origin, origin)

    @property
    def middle(self) -> int:
        return self.origin + self.edges[len(self.edges) // 2]

    def frames(self, bit: float, form: Format) -> list[Frame]:
        """From the first whole one: the capture may begin in the middle of another."""
        starts_idle = self.starts_high != form.is_inverted
        edges = self.edges if starts_idle else [0, *self.edges]
        doubtful = bisect_left(edges, form.stop * bit)
        trials = [
            (first, self._walk(edges, first, bit, form, _SYNC_FRAMES))
            for first in range(0, min(doubtful + 2, 2 * _SYNC_FRAMES), 2)
        ]
        if not starts_idle and (not trials[0][1] or _is_odd(trials[0][1][0])):
            del trials[0]  # unless a trigger caught the start bit's own edge
        trials = [trial for trial in trials if trial[1]]
        if not trials:
            return []
        until = min(frames[-1].start for _, frames in trials)
        tail = [frame.value for frame in trials[-1][1][-_SYNC_FRAMES // 2 :]]
        has_text = len(tail) > 3 and is_text(tail)

        def doubts(frames: list[Frame]) -> tuple[int, int, int]:
            if len(frames) == _SYNC_FRAMES:
                frames = [frame for frame in frames if frame.start <= until]
            gaps = [(b.start - a.start) / bit for a, b in pairwise(frames)]
            return (
                sum(frame.is_bad or frame.error > 0.4 for frame in frames),
                sum(frame.value not in _TEXT for frame in frames) if has_text else 0,
                -sum(gap < form.stop + 1.5 for gap in gaps),
            )

        first, best = min(trials, key=lambda trial: doubts(trial[1]))
        if doubts(best)[0] and not _is_odd(trials[0][1][0]):
            first = trials[0][0]  # the errors are not all due to a late entry, so none is hidden
        return self._walk(edges, first, bit, form, len(edges))

    def _walk(self, edges: list[int], at: int, bit: float, form: Format, most: int) -> list[Frame]:
        """As a receiver does. The edges at even places leave the idle level."""
        frames: list[Frame] = []
        stop = form.stop
        while at < len(edges) and len(frames) < most:
            start = edges[at]
            middle_of_stop = start + (stop + 0.5) * bit
            if middle_of_stop >= self.end:
                break
            if at + 1 < len(edges) and edges[at + 1] - start < bit * _FALSE_START:
                frames.append(Frame(start, [], 0, is_break=False, is_bad=True, error=0.5))
                at += 2
                continue
            after = bisect_right(edges, middle_of_stop, at)
            inside = [edge - start for edge in edges[at + 1 : after]]
            levels, error = 0, 0.0
            for edge in inside:
                place = round(edge / bit)
                levels ^= -1 << place
                error = max(error, abs(edge / bit - max(place, 1)))
            value = levels >> 1 & (1 << form.data_bits) - 1
            ones, extra = value.bit_count(), levels >> stop - 1 & 1
            due = {"even": ones % 2, "odd": 1 - ones % 2, "zero": 0, "one": 1}
            is_bad = len(inside) % 2 == 0 or due.get(form.parity, extra) != extra
            is_break = not inside and (
                after == len(edges) or edges[after] > middle_of_stop + bit / 2
            )
            frames.append(Frame(start, inside, value, is_break, is_bad and not is_break, error))
            at = after + after % 2
        return frames


def _is_odd(frame: Frame) -> bool:
    return frame.is_bad or frame.is_break or frame.error > 0.25


def is_text(values: list[int]) -> bool:
    return sum(value in _TEXT for value in values) >= TEXT_SHARE * len(values)


def better_format(stretches: list[Stretch], bit: float, asked: Format) -> Format | None:
    """Another format or polarity, where the one asked for leaves much unexplained."""

    def frames_as(form: Format) -> list[Frame]:
        return [frame for stretch in stretches for frame in stretch.frames(bit, form)]

    frames = frames_as(asked)
    failed = sum(frame.is_bad or frame.is_break for frame in frames)
    rests_active = (
        len(stretches) == 1
        and bool(frames)
        and frames[-1].is_break
        and stretches[0].starts_high == asked.is_inverted
    )
    if failed < max(2, len(frames) / 5) and not rests_active:
        return _hidden_parity(frames, asked)
    shapes = [(asked.data_bits, asked.parity), (8, "none"), (8, "even"), (8, "odd")]
    shapes += [(7, "even"), (7, "odd"), *((bits, "none") for bits in (7, 6, 5, 9))]
    polarities = [not asked.is_inverted] if rests_active else [False, True]
    for data_bits, parity in shapes:
        for is_inverted in polarities:
            form = Format(data_bits, parity, is_inverted)
            tried = frames_as(form)
            if tried and sum(map(_fails, tried)) <= len(tried) / 50:
                return _hidden_parity(tried, form) or form
    return None


def _fails(frame: Frame) -> bool:
    return frame.is_bad or frame.is_break or frame.error > 0.45


def _hidden_parity(frames: list[Frame], form: Format) -> Format | None:
    """7E1 and 7O1 are as long as 8N1, so they give no error there: only a strange top bit."""
    values = {frame.value for frame in frames if not _fails(frame)}
    parities = {value.bit_count() % 2 for value in values}
    if (form.data_bits, form.parity) != (8, "none") or len(values) < 4:
        return None
    if max(values) < 0x80 or not is_text([value & 0x7F for value in values]):
        return None
    if len(parities) > 1:  # a second stop bit or a pause would be read as a top bit that is set
        is_seven = min(values) >= 0x80 and len(values) >= 8 and bool(values & {0x8A, 0x8D, 0xA0})
        return Format(7, "none", form.is_inverted) if is_seven else None
    return Format(7, "odd" if parities == {1} else "even", form.is_inverted)
