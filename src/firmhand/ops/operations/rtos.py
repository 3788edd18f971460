"""list_rtos_tasks"""

from dataclasses import dataclass

from firmhand.firmware.rtos import Heap, Snapshot, Stack, Task, Wait
from firmhand.model.effects import Effect
from firmhand.model.groups import MCU
from firmhand.model.text import as_name, count
from firmhand.ops.mcu.tasks import kernel_of
from firmhand.ops.registry import Result, operation
from firmhand.ops.subject import Subject

MAX_ROWS = 64
MAX_DAMAGE_SHOWN = 3


@dataclass(frozen=True)
class TaskRow:
    number: int
    name: str
    address: int
    state: str
    priority: int
    base_priority: int
    stack: Stack
    wait: Wait | None
    waits_on: str
    place: str | None  # only of a halted core

    def cells(self) -> list[str]:
        own = f" (own {self.base_priority})" if self.base_priority != self.priority else ""
        where = f"at {self.place}" if self.place else ""
        return [
            *(str(self.number), as_name(self.name), self.state, f"{self.priority}{own}"),
            *(_margin(self.stack), "; ".join(filter(None, [self.waits_on, where]))),
        ]


@dataclass(frozen=True)
class Tasks(Result):
    warning: str
    kernel: str
    is_started: bool
    tick: int
    tasks: list[TaskRow]
    heap: Heap | None
    is_complete: bool
    notes: list[str]

    def text(self) -> str:
        when = f"tick {self.tick:,}" if self.is_started else "the scheduler has not started"
        lines = [self.warning, f"{self.kernel}: {count(len(self.tasks), 'task')}, {when}"]
        lines += self.notes
        if self.tasks:
            heading = ["#", "task", "state", "priority", "stack left", "waits on"]
            lines += _table([heading, *(row.cells() for row in self.tasks[:MAX_ROWS])])
        if self.tasks[MAX_ROWS:]:
            lines.append(f"... and {len(self.tasks) - MAX_ROWS} more, which the JSON form has")
        if self.heap:
            lines.append(f"heap: {self.heap}")
            lines.append(f"The heap is DAMAGED: {self.heap.damage}." if self.heap.damage else "")
        return "\n".join(filter(None, lines))


@operation(Effect.READ, groups=MCU)
def list_rtos_tasks(subject: Subject) -> Tasks:
    """List FreeRTOS tasks: state, priority, stack margin, what each waits on; and free heap. Needs
    no halt."""
    stop = subject.stopped() if subject.run == "halted" else None
    kernel = kernel_of(subject, stop)
    snapshot = kernel.with_names(kernel.snapshot(stop))
    stacks = kernel.stacks(snapshot.tasks, stop)
    rows = []
    for task in snapshot.tasks:
        subject.call.deadline.check()
        place = kernel.place(task, stop) if stop and task.state != "deleted" else None
        rows.append(_row(snapshot, task, stacks[task.address], str(place) if place else None))
    audit = None if snapshot.is_stale else kernel.heap()
    return Tasks(
        subject.firmware().warning,
        kernel.name,
        snapshot.is_started,
        snapshot.tick,
        rows,
        audit.heap if audit else None,
        not snapshot.damage,
        _notes(snapshot, list(stacks.values())),
    )


def _row(snapshot: Snapshot, task: Task, stack: Stack, place: str | None) -> TaskRow:
    waits_on = snapshot.describe(task.wait) if task.wait else ""
    return TaskRow(
        *(task.number, task.name, task.address, task.state, task.priority, task.base_priority),
        *(stack, task.wait, waits_on, place),
    )


def _notes(snapshot: Snapshot, stacks: list[Stack]) -> list[str]:
    notes = []
    if snapshot.is_stale:
        notes.append("The core has not reached main, so RAM holds only what was there before.")
    if snapshot.damage:
        why = "were being changed, or are damaged" if snapshot.may_be_torn else "are DAMAGED"
        details = "; ".join(snapshot.damage[:MAX_DAMAGE_SHOWN])
        notes.append(f"This may be partial, since the kernel's lists {why}: {details}.")
    if snapshot.changing:
        names = ", ".join(snapshot.changing)
        notes.append(
            f"These kept changing as they were read, so each row is of its own moment: {names}."
        )
    if snapshot.is_locked:
        notes.append("The scheduler is suspended, so no other task can run just now.")
    if stacks and all(stack.never_used_bytes is None for stack in stacks):
        notes.append(
            "The kernel does not fill new stacks, so their deepest use is not known: set "
            "configCHECK_FOR_STACK_OVERFLOW to 2."
        )
    return notes


def _margin(stack: Stack) -> str:
    margin = stack.margin_bytes
    if margin is None:
        return "unknown"
    if margin <= 0:
        return f"OVERFLOWED by {-margin:,} B" if margin else "NONE"
    size = f" of {stack.size_bytes:,}" if stack.size_bytes else ""
    if stack.never_used_bytes is None:
        return f"{margin:,}{size} B now"
    return f"{stack.never_used_bytes:,}{size} B"


def _table(rows: list[list[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [
        "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip()
        for row in rows
    ]
