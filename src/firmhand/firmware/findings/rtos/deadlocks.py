"""Tasks that wait for a mutex which will not be given back."""

from collections.abc import Iterator, Sequence

from firmhand.firmware.findings.exam import Exam
from firmhand.firmware.findings.results import Fact, Finding, Likelihood, Outcome
from firmhand.firmware.rtos import Kernel, Snapshot, Task

# Without INCLUDE_vTaskSuspend, waiting for ever is a timeout of the longest delay.
ENDLESS_TICKS = 1 << 30


def is_stuck(snapshot: Snapshot, task: Task) -> bool:
    """Whether it waits for a mutex in a cycle, or for one whose holder is not going to run."""
    if not task.wait or not task.wait.holder:
        return False
    holder = snapshot.task_at(task.wait.holder)
    if holder is None:
        return not snapshot.damage
    return holder.state in ("deleted", "suspended") or bool(_cycle_from(snapshot, task))


def deadlocks(exam: Exam, kernel: Kernel, looks: Sequence[Snapshot]) -> Iterator[Outcome]:
    """Only what every look shows. A timeout may be the firmware's own way out."""
    if not any(is_stuck(looks[-1], task) for task in looks[-1].tasks):
        return
    last = kernel.with_names(looks[-1])
    stuck = [task for task in last.tasks if all(_is_same_wait(look, task) for look in looks)]
    told: set[int] = set()
    for task in stuck:
        assert task.wait
        cycle = _cycle_from(last, task)
        if task.address in told or not set(cycle) <= set(stuck):
            continue
        group = cycle or [each for each in stuck if each.wait and _same_object(each, task)]
        told |= {each.address for each in group}
        evidence = tuple(_wait_line(exam, kernel, last, each) for each in group)
        behind = [t.label for t in last.tasks if t not in group and _holder(last, t) in group]
        evidence += (f"waiting behind them: {', '.join(behind)}",) if behind else ()
        is_endless = [_is_endless(each) for each in group]
        if len(cycle) == 1:
            yield _self_deadlock(task, evidence)
        elif cycle:
            yield _cycle(cycle, evidence, all(is_endless), is_lasting=len(looks) > 1)
        elif outcome := _abandoned(last, task, evidence, any(is_endless), len(looks) > 1):
            yield outcome


def _holder(snapshot: Snapshot, task: Task) -> Task | None:
    return snapshot.task_at(task.wait.holder) if task.wait else None


def _cycle_from(snapshot: Snapshot, start: Task) -> list[Task]:
    chain = [start]
    while (holder := _holder(snapshot, chain[-1])) and holder not in chain:
        chain.append(holder)
    return chain if holder == start else []


def _same_object(one: Task, other: Task) -> bool:
    return bool(one.wait and other.wait and one.wait.address == other.wait.address)


def _is_same_wait(look: Snapshot, task: Task) -> bool:
    then = look.task_at(task.address)
    return bool(then and is_stuck(look, then) and _same_object(then, task))


def _is_endless(task: Task) -> bool:
    left = task.wait.ticks_left if task.wait else 0
    return left is None or left > ENDLESS_TICKS


def _wait_line(exam: Exam, kernel: Kernel, snapshot: Snapshot, task: Task) -> str:
    assert task.wait
    place = kernel.place(task, exam.stop)
    where = f", in {place}," if place else ""
    return f"{task.label}{where} waits for {snapshot.describe(task.wait)}"


def _self_deadlock(task: Task, evidence: tuple[str, ...]) -> Finding:
    assert task.wait
    return Finding(
        "self_deadlock",
        Likelihood.CERTAIN,
        f"Task {task.label} waits for {task.wait.object}, which it already holds",
        evidence,
        "Give it back on every path (look for an early return), or make it a recursive mutex. "
        f"After `halt`, `backtrace` with task={task.label} shows the second take.",
    )


def _cycle(
    cycle: list[Task], evidence: tuple[str, ...], is_endless: bool, *, is_lasting: bool
) -> Outcome:
    ring = " -> ".join(f"{task.label} -> {task.wait.object}" for task in cycle if task.wait)
    ring += f" -> {cycle[0].label}"
    if not is_endless and not is_lasting:
        return Fact(f"Tasks wait for each other until a timeout ends it: {ring}.")
    return Finding(
        "deadlock",
        Likelihood.CERTAIN if is_endless else Likelihood.POSSIBLE,
        f"Deadlock{'' if is_endless else ' until a timeout'}: {ring}",
        evidence,
        "Take these mutexes in the same order in every task. After `halt`, `backtrace` with "
        f"task={cycle[0].label} shows how it came there.",
    )


def _abandoned(
    snapshot: Snapshot, task: Task, evidence: tuple[str, ...], is_endless: bool, is_lasting: bool
) -> Finding | None:
    assert task.wait
    holder = _holder(snapshot, task)
    if holder is None or holder.state == "deleted":
        return Finding(
            "mutex_holder_deleted",
            Likelihood.CERTAIN,
            f"Task {task.label} waits for {task.wait.object}, whose holder has been deleted",
            evidence,
            "Have a task give back its mutexes before it is deleted: the kernel does not.",
        )
    if not is_endless and not is_lasting:
        return None
    return Finding(
        "mutex_holder_suspended",
        Likelihood.LIKELY if is_lasting else Likelihood.POSSIBLE,
        f"Task {task.label} waits for {task.wait.object}, whose holder, {holder.label}, "
        "is suspended",
        evidence,
        f"Give the mutex back before {holder.label} is suspended, or resume it.",
    )
