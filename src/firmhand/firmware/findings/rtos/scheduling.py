"""Whether tasks get to run: damaged lists, deadlocks, a stopped tick and starvation."""

from collections import Counter
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field

from firmhand.firmware import scb
from firmhand.firmware.findings.exam import Exam
from firmhand.firmware.findings.results import Fact, Finding, Likelihood, NotChecked, Outcome
from firmhand.firmware.findings.rtos.deadlocks import deadlocks, is_stuck
from firmhand.firmware.rtos import Kernel, Snapshot, Task
from firmhand.firmware.rtos.calls import Calls
from firmhand.firmware.thumb.code import Code
from firmhand.firmware.unwind.exceptions import Exceptions
from firmhand.model.text import count

PAUSE_S = 0.25
MAX_PAUSES = 6
_SAMPLES_PER_LOOK = 8
_SYSTICK, _SYSTICK_PENDING = 15, 1 << 26


@dataclass
class _Watch:
    """Looks at a running core, for as long as anything seems to stand still."""

    looks: list[Snapshot]
    waiting: dict[int, Hashable]  # tasks that have been ready throughout, and have not run
    running: Counter[int | None] = field(default_factory=Counter)

    @property
    def ticks(self) -> int:
        return self.looks[-1].tick - self.looks[0].tick

    @property
    def seconds(self) -> str:
        return f"{PAUSE_S * (len(self.looks) - 1):g} s"

    @property
    def is_suspect(self) -> bool:
        last = self.looks[-1]
        return not self.ticks or bool(self.waiting) or any(is_stuck(last, t) for t in last.tasks)


def scheduling(exam: Exam, kernel: Kernel) -> Iterator[Outcome]:
    first = kernel.snapshot(exam.stop)
    if not first.is_started:
        yield Fact(
            f"{kernel.name}'s scheduler has not started: {count(len(first.tasks), 'task')} so far."
        )
        return
    watch = _watch(exam, kernel, first)
    last = watch.looks[-1]
    if all(look.damage for look in watch.looks):
        yield _damage(kernel, last, is_of_one_moment=bool(exam.stop or watch.looks[1:]))
    yield from deadlocks(exam, kernel, watch.looks)
    if len(watch.looks) == 1:
        yield NotChecked("starved tasks and the tick", "they show only while the core runs")
    elif not watch.ticks:
        yield from _stopped_tick(exam, kernel, watch)
    else:
        yield from _starvation(exam, watch)
    if exam.is_asked_for:
        states = Counter(task.state for task in last.tasks)
        listed = ", ".join(f"{times} {state}" for state, times in states.items())
        yield Fact(f"{kernel.name}'s tasks: {listed}. `list_rtos_tasks` shows what each waits on.")


def _watch(exam: Exam, kernel: Kernel, first: Snapshot) -> _Watch:
    if exam.stop:
        return _Watch([first], {})
    watch = _Watch(
        [first], {t.address: kernel.progress(t) for t in first.tasks if t.state == "ready"}
    )
    while len(watch.looks) <= MAX_PAUSES and watch.is_suspect and exam.pause(PAUSE_S):
        look = kernel.snapshot(None)
        watch.looks.append(look)
        watch.running.update(kernel.running() for _ in range(_SAMPLES_PER_LOOK))
        watch.waiting = {
            task.address: watch.waiting[task.address]
            for task in look.tasks
            if task.address in watch.waiting
            and task.state == "ready"
            and task.address not in watch.running
            and kernel.progress(task) == watch.waiting[task.address]
        }
    return watch


def _damage(kernel: Kernel, snapshot: Snapshot, *, is_of_one_moment: bool) -> Outcome:
    if snapshot.may_be_torn or not is_of_one_moment:
        why = f"{snapshot.damage[0]}, but the kernel may have been changing it"
        return NotChecked(f"whether {kernel.name}'s task lists are sound", why)
    return Finding(
        "rtos_lists_damaged",
        Likelihood.CERTAIN,
        f"{kernel.name}'s task lists are damaged",
        snapshot.damage[:3],
        "The usual causes are a task's stack overflowing, a write past an allocation, and an "
        "interrupt that calls the kernel from too urgent a priority or without ...FromISR.",
    )


def _stopped_tick(exam: Exam, kernel: Kernel, watch: _Watch) -> Iterator[Outcome]:
    last, state = watch.looks[-1], kernel.tick_state()
    exceptions = Exceptions(code := Code(exam.memory, exam.program))
    active, is_pending = (
        exceptions.system.active_exception,
        exceptions.system.icsr & _SYSTICK_PENDING,
    )
    task = next((task for task in last.tasks if task.state == "running"), None)
    name = task.label if task else "the current task"
    if active in scb.FAULTS:
        return  # the crash is the news
    if state.may_sleep and task and task.is_idle and not active and not is_pending:
        yield Fact("The tick stands still, as it does in tickless idle.")
        return
    handler = exceptions.handler(_SYSTICK) or 0
    step = "`diagnose` with halt=true shows where it is."
    if active and active != _SYSTICK and is_pending:
        why = f"the core stays in the handler of {scb.exception_name(active)}"
    elif state.critical_nesting:
        why = f"{name} is inside a critical section"
        step = f"Match every taskENTER_CRITICAL with a taskEXIT_CRITICAL. {step}"
    elif all(look.is_locked for look in watch.looks):
        why = f"{name} has suspended the scheduler"
        step = f"Match every vTaskSuspendAll with an xTaskResumeAll. {step}"
    elif is_pending:
        why = "its handler does not return" if active == _SYSTICK else "interrupts stay masked"
        step = f"A failed configASSERT masks interrupts and spins. {step}"
    elif _misses_the_kernel(code, handler, state.counting_function):
        why = f"the SysTick handler, {exam.program.place(handler)}, does not call the kernel"
        step = (
            "Call xPortSysTickHandler from it, or from whichever timer is meant to give the tick."
        )
    else:
        why = "its timer does not interrupt"
        step = (
            "Look for code that stops SysTick or its clock, such as a delay routine or deep sleep."
        )
    yield Finding(
        "tick_stopped",
        Likelihood.LIKELY,
        f"{kernel.name}'s tick is not advancing, so no delay or timeout ends: {why}",
        (
            f"the tick count stayed at {last.tick:,} for {watch.seconds}",
            f"SysTick is {'' if is_pending else 'not '}pending, and the current task is {name}",
        ),
        step,
    )


def _misses_the_kernel(code: Code, handler: int, function: str) -> bool:
    if not code.program.symbols_named(function):
        return False  # it has been inlined, so that calls say nothing
    return not any(Calls(code, function.__eq__).paths_from(handler))


def _starvation(exam: Exam, watch: _Watch) -> Iterator[Outcome]:
    last = watch.looks[-1]
    starved = [t for t in last.tasks if t.address in watch.waiting and _is_kept_out(watch, t)]
    busy = [task for address, _ in watch.running.most_common(3) if (task := last.task_at(address))]
    if not starved or not busy:
        return
    hogs = " and ".join(f"{task.label} (priority {task.priority})" for task in busy)
    victims = ", ".join(f"{t.label} (priority {t.priority})" for t in starved if not t.is_idle)
    samples = sum(watch.running.values())
    evidence = [
        f"ready, with the same saved registers, in {len(watch.looks)} looks over {watch.seconds}",
        *(
            f"{t.label} was running in {watch.running[t.address]} of {samples} samples"
            for t in busy
        ),
    ]
    if exam.pc_samples:
        places = Counter(str(exam.program.place(pc)) for pc in exam.pc_samples)
        evidence.append(f"the core is most often in {places.most_common(1)[0][0]}")
    step = (
        f"Make {busy[0].label} block (a delay, or a wait on a queue or a notification) instead of "
        "polling, or lower its priority. A yield lets only its equals run."
    )
    unfreed = sum(task.state == "deleted" for task in last.tasks)
    if victims:
        summary = f"Starved: {victims} cannot run, since {hogs} always does"
        yield Finding("task_starved", Likelihood.LIKELY, summary, tuple(evidence), step)
    elif unfreed:
        summary = (
            f"The idle task never runs, since {hogs} always does, so the memory of "
            f"{count(unfreed, 'deleted task')} is not freed"
        )
        yield Finding("idle_starved", Likelihood.POSSIBLE, summary, tuple(evidence), step)
    else:
        yield Fact(f"The idle task does not get to run, since {hogs} always does.")


def _is_kept_out(watch: _Watch, task: Task) -> bool:
    """Equals that take turns may be missed by every sample, so they need a single hog."""
    if len(watch.running) == 1:
        return True
    return all(
        any(o.priority > task.priority and o.state in ("ready", "running") for o in look.tasks)
        for look in watch.looks
    )
