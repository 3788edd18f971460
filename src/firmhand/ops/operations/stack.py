"""backtrace"""

from dataclasses import dataclass

from firmhand.firmware import unwind
from firmhand.model.effects import Effect
from firmhand.ops.registry import Result, operation
from firmhand.ops.subject import Subject


@dataclass(frozen=True)
class Backtrace(Result):
    warning: str
    backtrace: unwind.Backtrace

    def text(self) -> str:
        return f"{self.warning}\n{self.backtrace.text()}".strip()


@operation(Effect.READ)
def backtrace(subject: Subject) -> Backtrace:
    """Show a halted core's call stack, through exception frames and inlined calls."""
    stop, firmware = subject.stopped(), subject.firmware()
    trace = firmware.confirmed(stop, lambda: unwind.backtrace(stop, firmware.program))
    return Backtrace(firmware.warning, trace)
