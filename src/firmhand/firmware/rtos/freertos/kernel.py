"""FreeRTOS as a `Kernel`."""

import re
from collections.abc import Hashable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import PurePosixPath

from firmhand.firmware import scb
from firmhand.firmware.program import Place, Program
from firmhand.firmware.rtos.freertos.contexts import (
    Contexts,
    is_on_main_stack,
    process_stack_pointer,
)
from firmhand.firmware.rtos.freertos.heap import Allocator
from firmhand.firmware.rtos.freertos.stacks import measure_stacks
from firmhand.firmware.rtos.freertos.tasks import Walker, name_of
from firmhand.firmware.rtos.freertos.variables import (
    CURRENT_TASK,
    CURRENT_TASKS,
    Variables,
    number,
    optional_number,
)
from firmhand.firmware.rtos.freertos.waits import Waits
from firmhand.firmware.rtos.look import until_two_agree
from firmhand.firmware.rtos.model import HeapAudit, Snapshot, Stack, Task, TickState, Wait
from firmhand.firmware.unwind import unwind
from firmhand.firmware.values.errors import decoding
from firmhand.model.errors import FirmhandError, Unreadable
from firmhand.model.target import GENERAL_REGISTERS, Memory, Stopped, read_word

_INTERRUPT_API = re.compile(r"[a-z]{1,2}(Queue|Task|Timer|EventGroup|StreamBuffer)\w*FromISR\b")
_OWN_FUNCTION = re.compile(r"prv|[a-z]{1,3}(Queue|Task|Timer|List)[A-Z]")
_OWN_FILES = re.compile(
    r"(event_groups|stream_buffer|port(asm|macro)?|heap_\d|mpu_wrappers\w*|cmsis_os2?)\.[ch]"
)
_PLAINLY_NAMED_FILES = ("tasks.c", "queue.c", "list.c", "timers.c")
_STARTING = ("main", "vTaskStartScheduler", "xPortStartScheduler")
_SHPR3, _PENDSV_PRIORITY_SHIFT = 0xE000ED20, 16
_FEWEST_PRIORITY_BITS = 0xE0
_STACK_WORDS_SEARCHED = 40
_REGION_SHIFT = 24
_MAX_NESTING = 0xFFFF  # the port's counter starts far above this, until the scheduler runs


class FreeRtos:
    name = "FreeRTOS"

    def __init__(self, memory: Memory, program: Program) -> None:
        self._memory = memory
        self._program = program
        self._variables = Variables(memory, program)
        self._walker = Walker(self._variables)
        self._waits = Waits(self._variables)
        self._contexts = Contexts(self._variables, memory)

    @staticmethod
    def is_in(program: Program) -> bool:
        return any(map(program.symbols_named, (CURRENT_TASK, CURRENT_TASKS)))

    def snapshot(self, stop: Stopped | None) -> Snapshot:
        if stop is None:
            return until_two_agree(self._walker.walk)
        if self._is_before_main(stop):
            return Snapshot(is_stale=True)
        found = self._walker.walk()
        is_masked = stop.register("basepri") or stop.register("primask")
        is_at_work = (is_masked or found.is_locked) and scb.exception_of(stop) not in scb.FAULTS
        return replace(found, may_be_torn=bool(found.damage and is_at_work))

    def with_names(self, snapshot: Snapshot) -> Snapshot:
        waits = [self._stream_buffer(task) or task.wait for task in snapshot.tasks]
        names = self._waits.names({wait.address for wait in waits if wait and wait.address})
        tasks = (
            replace(task, wait=wait and replace(wait, name=names.get(wait.address or 0)))
            for task, wait in zip(snapshot.tasks, waits, strict=True)
        )
        return replace(snapshot, tasks=tuple(tasks))

    def running(self) -> int | None:
        self._variables.look.again()
        return int(self._variables.required(CURRENT_TASK)) or None

    def running_name(self, stop: Stopped) -> str | None:
        if not process_stack_pointer(stop) or is_on_main_stack(stop):
            return None
        block = self._walker.lists.control_block(self.running() or 0)
        return name_of(block) if block and self._variables.number("xSchedulerRunning") else None

    def progress(self, task: Task) -> Hashable:
        variables = self._variables
        variables.look.again()
        block = variables.whole(variables.task_type, task.address)
        marks = [number(block, "xStateListItem", "xItemValue")]
        marks.append(optional_number(block, "ulRunTimeCounter") or 0)
        with suppress(FirmhandError):
            marks += self._contexts.saved(task.address).registers.values()
        return tuple(marks)

    def stacks(self, tasks: Sequence[Task], stop: Stopped | None) -> dict[int, Stack]:
        pointers = {task.address: self._stack_pointer(task, stop) for task in tasks}
        return measure_stacks(self._variables, pointers)

    def context(self, task: Task, stop: Stopped | None) -> Stopped:
        if stop and task.state == "running" and not self._is_yet_to_run(task, stop):
            return self._contexts.live(stop)
        return self._contexts.saved(task.address)

    def place(self, task: Task, stop: Stopped | None) -> Place | None:
        try:
            frames = unwind(self.context(task, stop), self._program).frames
        except FirmhandError as error:
            if error.code not in ("no_task_context", "unsupported_rtos"):
                raise
            return None
        places = (frame.place for frame in frames if not frame.call.guessed)
        return next((each for each in places if each and each.line and not _is_own(each)), None)

    def heap(self, *, every_block: bool = False) -> HeapAudit | None:
        return Allocator(self._variables).audit(every_block=every_block)

    def tick_state(self) -> TickState:
        self._variables.look.again()
        nesting = self._variables.number("uxCriticalNesting", "uxCriticalNesting")
        nesting = nesting or self._variables.number("ulCriticalNesting", "ulCriticalNesting") or 0
        with decoding():
            sleeps = self._variables.scope.globals.entries("prvGetExpectedIdleTime", "subprogram")
            may_sleep = any(sleeps)
        return TickState(nesting if nesting <= _MAX_NESTING else 0, may_sleep, "xTaskIncrementTick")

    def interrupt_limit(self) -> int | None:
        layouts = self._contexts.layouts
        if layouts is None or not layouts[0].basepri:
            return None
        # The kernel gives PendSV the lowest priority, which shows the bits that the chip has.
        lowest = read_word(self._memory, _SHPR3) >> _PENDSV_PRIORITY_SHIFT & 0xFF
        return layouts[0].basepri & (lowest | _FEWEST_PRIORITY_BITS)

    def is_interrupt_api(self, function: str) -> bool:
        return _INTERRUPT_API.match(function) is not None

    def _is_before_main(self, stop: Stopped) -> bool:
        """RAM keeps the last run's tasks through a reset, until the start-up code clears it."""
        if not is_on_main_stack(stop):
            return False
        unwound = unwind(stop, self._program)
        names = {frame.place.function for frame in unwound.frames if frame.place}
        has_run = self._variables.number("xSchedulerRunning")
        return bool(has_run) and unwound.is_complete and names.isdisjoint(_STARTING)

    def _is_yet_to_run(self, task: Task, stop: Stopped) -> bool:
        """The kernel makes a task current before it loads that task's registers."""
        psp = process_stack_pointer(stop)
        if is_on_main_stack(stop) or not psp:
            return True
        if scb.exception_of(stop) != scb.PENDSV:
            return False
        limits = {
            each.address: number(
                self._variables.at(self._variables.task_type, each.address), "pxStack"
            )
            for each in self._walker.walk().tasks
        }
        own = limits.pop(task.address, 0)
        if own <= psp:
            return any(own < other <= psp for other in limits.values())
        # Below its own stack, the pointer is another task's, unless this one has overflowed.
        return any(self._frame_address(other) == psp for other in limits)

    def _frame_address(self, task: int) -> int | None:
        with suppress(FirmhandError):
            return self._contexts.saved(task).frame_address
        return None

    def _stack_pointer(self, task: Task, stop: Stopped | None) -> int | None:
        if stop and task.state == "running" and not self._is_yet_to_run(task, stop):
            return process_stack_pointer(stop)
        layouts = self._contexts.layouts
        if layouts and layouts[0].frame is not None:  # the context is the last thing on the stack
            return read_word(self._variables.look, task.address)
        return self._frame_address(task.address)

    def _stream_buffer(self, task: Task) -> Wait | None:
        if not task.wait or task.wait.kind != "notification" or not self._waits.stream_type:
            return None
        found = self._waits.stream_buffer(task.address, self._pointers_held(task))
        return found and replace(found, ticks_left=task.wait.ticks_left)

    def _pointers_held(self, task: Task) -> Iterator[int]:
        """In its registers and its innermost frames, to memory near it or to a variable."""
        try:
            saved = self._contexts.saved(task.address).registers
        except FirmhandError:
            return
        words = [saved[name] for name in GENERAL_REGISTERS]
        with suppress(Unreadable):
            stack = self._variables.look.read(saved["sp"], 4 * _STACK_WORDS_SEARCHED)
            words += [
                int.from_bytes(stack[at : at + 4], "little") for at in range(0, len(stack), 4)
            ]
        for word in words:
            is_near = word >> _REGION_SHIFT == task.address >> _REGION_SHIFT
            symbol = None if is_near or word % 4 else self._program.symbol_at(word)
            if not word % 4 and (is_near or (symbol and symbol.kind == "object")):
                yield word


def _is_own(place: Place) -> bool:
    name, file = place.function or "", PurePosixPath(place.file or "").name
    if file in _PLAINLY_NAMED_FILES:  # an application may have its own of these
        return _OWN_FUNCTION.match(name) is not None
    return _OWN_FILES.fullmatch(file) is not None
