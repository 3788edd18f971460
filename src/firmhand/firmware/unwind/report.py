"""A call stack as it is shown: plain fields, with recursion folded."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from firmhand.firmware.program import Place, Program
from firmhand.firmware.scb import exception_name
from firmhand.firmware.unwind.frames import Frame, Interruption
from firmhand.firmware.unwind.walk import unwind
from firmhand.model.target import Stopped

MAX_CYCLE_FRAMES = 12
MIN_FOLDED_FRAMES = 4
MAX_SHOWN_FRAMES = 60
MAX_NAME_COLUMN = 32


@dataclass(frozen=True)
class Recursion:
    """The frames that follow, which only call these functions over again."""

    functions: tuple[str, ...]
    frames: int
    stack_bytes: int
    sampled: bool = False  # only some of them were read


@dataclass(frozen=True)
class FrameSummary:
    index: int
    pc: int | None
    function: str | None = None
    offset: int | None = None
    file: str | None = None
    line: int | None = None
    inlined: bool = False
    guessed: bool = False
    tail_call: bool = False
    interrupted_by: str | None = None  # an exception, whose handler has the frames before this one
    stack: str | None = None  # "main" or "process", where it was interrupted
    recursion: Recursion | None = None

    @property
    def place(self) -> Place:
        if self.pc is None:
            return Place(0, "(PC lost)")
        return Place(self.pc, self.function, self.offset, self.file, self.line)


@dataclass(frozen=True)
class Backtrace:
    frames: tuple[FrameSummary, ...]
    is_complete: bool
    ended: str
    notes: tuple[str, ...] = ()  # why frames had to be guessed

    def text(self) -> str:
        lines = frame_lines(self.frames, MAX_SHOWN_FRAMES)
        lines += [f"guessed from the stack's contents, since {note}" for note in self.notes]
        return "\n".join(lines if self.is_complete else [*lines, f"ends here: {self.ended}"])


def backtrace(stop: Stopped, program: Program) -> Backtrace:
    """The call stack, through exception frames and inlined calls."""
    unwound = unwind(stop, program)
    frames = summarise(unwound.frames)
    return Backtrace(frames, unwound.is_complete, unwound.ended, tuple(unwound.notes))


def summarise(frames: Sequence[Frame], first: int = 0) -> tuple[FrameSummary, ...]:
    """The frames from `first` on, keeping their numbers."""
    summaries = [_summary(index, frame) for index, frame in enumerate(frames)]
    # Names, not lines: a tree walk calls itself from several places.
    names = [
        (found.function or found.pc, found.interrupted_by and found.index) for found in summaries
    ]
    shown: list[FrameSummary] = []
    index = first
    while index < len(frames):
        period, repeats = _recursion_at(names, index)
        shown += summaries[index : index + period]
        index += period
        if repeats:
            cycle = dict.fromkeys(replace(s.place, offset=None).name for s in shown[-period:])
            inner, outer = frames[index].call, frames[index + repeats - 1].call
            stack_bytes = (outer.cfa or outer.sp or 0) - (inner.sp or 0)
            sampled = any(frame.call.sampled for frame in frames[index : index + repeats])
            recursion = Recursion(tuple(cycle), repeats, max(0, stack_bytes), sampled)
            shown[-1] = replace(shown[-1], recursion=recursion)
            index += repeats
    return tuple(shown)


def frame_lines(frames: Sequence[FrameSummary], limit: int) -> list[str]:
    """At most `limit` frames: the innermost, and the last few."""
    outer = limit // 4 if len(frames) > limit else 0
    shown = [*frames[: limit - outer], *frames[len(frames) - outer :]]
    labels = [f"#{frame.index} {frame.place.name}" for frame in shown]
    column = min(MAX_NAME_COLUMN, max(map(len, labels), default=0))
    lines = []
    for position, (frame, label) in enumerate(zip(shown, labels, strict=True)):
        if outer and position == limit - outer:
            lines.append(f"   ... {frame.index - shown[position - 1].index - 1:,} frames not shown")
        if frame.interrupted_by and position:
            lines.append(f"   -- {frame.interrupted_by} interrupted ({frame.stack} stack) --")
        marks = {"inlined": frame.inlined, "tail call": frame.tail_call, "guessed": frame.guessed}
        remarks = ", ".join(mark for mark, applies in marks.items() if applies)
        details = [frame.place.file_and_line, f"({remarks})" if remarks else ""]
        lines.append(f"{label:<{column}}  {' '.join(filter(None, details))}".rstrip())
        if recursion := frame.recursion:
            lines.append(
                f"   ... {recursion.frames:,} more frames of {', '.join(recursion.functions)}"
                f" (recursion, {recursion.stack_bytes:,} bytes of stack"
                f"{', sampled' if recursion.sampled else ''})"
            )
    return lines


def _summary(index: int, frame: Frame) -> FrameSummary:
    call, place = frame.call, frame.place or Place(0)
    interruption: Interruption | None = frame.interruption
    return FrameSummary(
        index,
        call.pc,
        place.function,
        None if place.offset is None else place.offset + (0 if call.is_exact else 1),
        place.file,
        place.line,
        frame.inlined,
        call.guessed,
        call.tail_call,
        exception_name(interruption.exception) if interruption else None,
        interruption.stack if interruption else None,
    )


def _recursion_at(names: Sequence[object], start: int) -> tuple[int, int]:
    """The length of the cycle that starts here and how many frames repeat it, or (1, 0)."""
    best = (1, 0)
    for period in range(1, MAX_CYCLE_FRAMES + 1):
        end = start + period
        while end < len(names) and names[end] == names[end - period]:
            end += 1
        repeats = end - start - period
        if repeats >= max(MIN_FOLDED_FRAMES, 2 * period) and repeats > best[1]:
            best = (period, repeats)
    return best
