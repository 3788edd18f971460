"""What `run_script` answers."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from firmhand.config.paths import write_atomically
from firmhand.formats.scripts import steps
from firmhand.model.effects import Effect
from firmhand.model.errors import FirmhandError
from firmhand.model.text import clipped, printable
from firmhand.ops.call import Call
from firmhand.ops.registry import Result
from firmhand.ops.scripts.intent import Planned

Status = Literal["would run", "refused", "done", "skipped", "failed", "not run"]

_SHOWN_LINES = 60
_LAST_LINES = 15
_SHOWN_LETTERS = 200


@dataclass(frozen=True)
class StepReport:
    line: int
    command: str
    effect: str
    action: str
    status: Status
    output: list[str]

    @classmethod
    def of(cls, planned: Planned, status: Status, output: Sequence[str] = ()) -> "StepReport":
        step, intent = planned.step, planned.intent
        if isinstance(step.action, steps.Setting) and status in ("would run", "done"):
            status = "skipped"
        command = printable(clipped(step.text, _SHOWN_LETTERS))
        return cls(step.line, command, intent.effect.value, str(intent), status, list(output))

    def lines(self) -> list[str]:
        if self.status in ("would run", "refused"):
            head = f"{self.line}: [{self.effect}] {self.command} -> {self.action}"
        elif self.status == "failed":
            head = f"{self.line}: {self.command} -> failed"
        elif self.status == "done":
            is_told = self.effect == Effect.READ and self.output
            head = f"{self.line}: {self.command}" + ("" if is_told else f" -> {self.action}")
        else:
            return []
        return [head, *(f"  {line}" for line in self.output)]


@dataclass(frozen=True)
class Failure:
    line: int
    code: str
    seen: str
    next_step: str

    @classmethod
    def of(cls, planned: Planned, error: FirmhandError) -> "Failure":
        return cls(planned.step.line, error.code, error.seen, error.next_step)


@dataclass(frozen=True)
class ScriptOutcome(Result):
    summary: str
    dialect: str
    effect: str
    steps: list[StepReport]
    failure: Failure | None
    notes: list[str]
    file: str | None = None  # has every step, where `steps` has only the first and last

    @property
    def ok(self) -> bool:
        return self.failure is None

    def text(self) -> str:
        listed = [line for step in self.steps for line in step.lines()]
        return "\n".join([self.summary, *listed, *self.notes])

    def shortened(self, call: Call) -> "ScriptOutcome":
        told = [step for step in self.steps if step.lines()]
        if sum(len(step.lines()) for step in told) <= _SHOWN_LINES:
            return self
        path = call.bench.runtime / "exports" / f"script-{time.time_ns()}.txt"
        try:
            path.parent.mkdir(exist_ok=True)
            write_atomically(path, f"{self.text()}\n".encode())
        except OSError:
            return self  # the script has run, and an error would have it run again
        first = _fitting(told, _SHOWN_LINES - _LAST_LINES)
        last = _fitting(told[len(first) :][::-1], _LAST_LINES)[::-1]
        note = f"That is only the start and the end. All of it is in {call.shown(path)}."
        return replace(self, steps=[*first, *last], notes=[*self.notes, note], file=str(path))


def _fitting(reports: Sequence[StepReport], room: int) -> list[StepReport]:
    kept = []
    for each in reports:
        if room < 2:
            break
        if len(each.output) >= room:
            each = replace(each, output=[*each.output[: room - 2], "..."])
        kept.append(each)
        room -= len(each.lines())
    return kept
