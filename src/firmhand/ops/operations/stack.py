"""backtrace"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated

from firmhand.firmware import unwind
from firmhand.firmware.values import Scope
from firmhand.firmware.values.listing import Variable
from firmhand.model.effects import Effect
from firmhand.model.groups import MCU
from firmhand.ops.arguments import doc
from firmhand.ops.mcu.tasks import TaskName, stop_of
from firmhand.ops.mcu.viewpoint import frames_of
from firmhand.ops.registry import Result, operation
from firmhand.ops.subject import Subject

MAX_LOCALS_IN_A_FRAME = 24
MAX_LOCALS_CHARACTERS = 6000


@dataclass(frozen=True)
class FrameLocals:
    frame: int
    variables: list[Variable]
    not_shown: list[str]  # names

    def lines(self) -> list[str]:
        more = f"... and {len(self.not_shown):,} more: `evaluate` shows them by name"
        return [*map(str, self.variables), *([more] if self.not_shown else [])]


@dataclass(frozen=True)
class Backtrace(Result):
    warning: str
    backtrace: unwind.Backtrace
    locals: list[FrameLocals]

    def text(self) -> str:
        below = {f"#{each.frame}": each.lines() for each in self.locals}
        lines = [self.warning]
        for line in self.backtrace.text().splitlines():
            lines += [line, *(f"     {text}" for text in below.get(line.partition(" ")[0], []))]
        return "\n".join(lines).strip()


@operation(Effect.READ, groups=MCU)
def backtrace(
    subject: Subject,
    *,
    task: TaskName = None,
    locals: Annotated[bool, doc("Add each frame's variables.")] = False,
) -> Backtrace:
    """Show a halted core's call stack, through exception frames and inlined calls."""
    stop, firmware = stop_of(subject, task), subject.firmware()
    trace = firmware.confirmed(stop, lambda: unwind.backtrace(stop, firmware.program))
    return Backtrace(firmware.warning, trace, list(_locals(subject, task, trace)) if locals else [])


def _locals(subject: Subject, task: str | None, trace: unwind.Backtrace) -> Iterator[FrameLocals]:
    frames, room = frames_of(subject, task), MAX_LOCALS_CHARACTERS
    outermost = Scope(subject.stopped(), subject.firmware().program, None, frames)
    for index in (summary.index for summary in trace.frames):
        subject.call.deadline.check()
        scope, shown = outermost.in_frame(frames[index]), []
        for name, die in list(scope.local_entries.items())[:MAX_LOCALS_IN_A_FRAME]:
            if room > 0:
                shown.append(Variable.of(name, scope.variable(die)))
                room -= len(str(shown[-1]))
        if scope.local_entries:
            yield FrameLocals(index, shown, list(scope.local_entries)[len(shown) :])
