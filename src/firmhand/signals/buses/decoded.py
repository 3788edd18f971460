"""What decoding found, and its text within a budget."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any

from firmhand.formats.captures.decoders import Annotation
from firmhand.model.text import count
from firmhand.signals.lines import size

_MAX_ERRORS = 100
_NAMED_TIMES = 3
_LONGEST_CYCLE = 8
_ROW_CHARACTERS = 200
_CUT_BYTES = 60  # kept for the line that says what was left out

Time = Callable[[float], str]  # words for a tick


@dataclass
class Decoded:
    protocol: str
    channels: list[str]
    summary: str = ""
    findings: list[str] = field(default_factory=list)  # one for each kind of error, and warnings
    notes: list[str] = field(default_factory=list)  # what is no fault
    errors: list[str] = field(default_factory=list)  # one by one: the first hundred
    values: dict[str, Any] = field(default_factory=dict)  # a few plain figures
    rows: list[str] = field(default_factory=list)  # the traffic, with repeats folded
    labels: Iterable[Annotation] = ()  # in ticks; read once, and perhaps only made then

    def fault(self, finding: str) -> None:
        self.findings.append(finding)
        self.errors.append(finding)

    def faults(self, noun: str, where: str, ticks: Sequence[int], time: Time) -> None:
        """Errors of one kind, as one finding."""
        if ticks:
            self.findings.append(f"{count(len(ticks), noun)}{where}, {at_times(ticks, time)}")
            room = max(_MAX_ERRORS - len(self.errors), 0)
            self.errors += [f"{noun}{where} at {time(tick)}" for tick in ticks[:room]]

    @property
    def _head(self) -> list[str]:
        return [self.summary, *self.findings, *self.notes]

    @property
    def all_lines(self) -> list[str]:
        return [*self._head, *self.rows]

    def lines(self, max_bytes: int) -> list[str]:
        """Findings first. Where the traffic does not fit, its start and its end."""
        if size(self.all_lines) <= max_bytes:
            return self.all_lines
        room = max_bytes - _CUT_BYTES
        head = _fitting(self._head, room) or [self.summary.encode()[:room].decode(errors="ignore")]
        room -= size(head)
        rows = self.rows if len(head) == len(self._head) else []
        first = _fitting([_shortened(row) for row in rows[:max_bytes]], room * 3 // 4)
        rest = rows[len(first) :][-max_bytes:]
        last = _fitting([_shortened(row) for row in reversed(rest)], room - size(first))
        left_out = len(self._head) + len(self.rows) - len(head) - len(first) - len(last)
        cut = [f"... {count(left_out, 'line')} left out"] if left_out else []
        return [*head, *first, *cut, *reversed(last)]


def _shortened(row: str) -> str:
    """Keeps the end, which says how a transaction went."""
    if len(row) <= _ROW_CHARACTERS:
        return row
    head, tail = row[: _ROW_CHARACTERS // 2], row[-_ROW_CHARACTERS // 4 :]
    return f"{head} ...({len(row) - len(head) - len(tail):,} characters left out)... {tail}"


def _fitting(lines: Sequence[str], room: int) -> list[str]:
    for index, line in enumerate(lines):
        room -= size([line])
        if room < 0:
            return list(lines[:index])
    return list(lines)


def at_times(ticks: Sequence[int], time: Time) -> str:
    more = ", ..." if len(ticks) > _NAMED_TIMES else ""
    return f"at {', '.join(map(time, ticks[:_NAMED_TIMES]))}{more}"


def folded(rows: Sequence[Annotation], time: Time) -> list[str]:
    """Each row with its time. A row or a short cycle of rows that repeats is given once."""
    texts = [row.text for row in rows]
    lines: list[str] = []
    at = 0
    while at < len(rows):
        length, times = _cycle(texts, at)
        lines += [f"{time(row.start)}  {row.text}" for row in rows[at : at + length]]
        at += length * times
        if times > 1:
            how_often = f"{times:,} times, the last at {time(rows[at - length].start)}"
            if length == 1:
                lines[-1] += f"  ({how_often})"
            else:
                lines.append(f"  (those {length} lines {how_often})")
    return lines


def _cycle(texts: list[str], at: int) -> tuple[int, int]:
    """The length and the number of turns of the cycle that covers most rows from here."""
    best = (1, 1)
    for length in range(1, min(_LONGEST_CYCLE, (len(texts) - at) // 2) + 1):
        if texts[at] == texts[at + length]:
            turn, times = texts[at : at + length], 1
            while texts[at + times * length : at + (times + 1) * length] == turn:
                times += 1
            if times > 1 and length * times > best[0] * best[1]:
                best = (length, times)
    return best


def hex_words(words: Sequence[str]) -> str:
    """A long run of one word, as of erased flash, is counted."""
    parts: list[str] = []
    for word, group in groupby(words):
        run = len(list(group))
        parts += [f"{word}*{run}"] if run > _LONGEST_CYCLE else [word] * run
    return " ".join(parts)
