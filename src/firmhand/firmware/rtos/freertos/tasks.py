"""One walk over the scheduler, with states as the kernel's own eTaskGetState decides them."""

from dataclasses import replace

from firmhand.firmware.rtos.freertos.lists import Lists, StateList
from firmhand.firmware.rtos.freertos.variables import (
    CURRENT_TASK,
    Variables,
    address_of,
    container_of,
    number,
    optional_number,
    text_of,
)
from firmhand.firmware.rtos.freertos.waits import Waits
from firmhand.firmware.rtos.model import Snapshot, State, Task, Wait
from firmhand.firmware.values import Value
from firmhand.model.text import count


class Walker:
    def __init__(self, variables: Variables) -> None:
        self._variables = variables
        self.lists = Lists(variables)
        self._waits = Waits(variables)
        # A task that changes lists during a walk is missed by it, but is still where it was.
        self._known: set[int] = set()

    def walk(self) -> Snapshot:
        variables = self._variables
        variables.look.again()
        # The tick comes first, so that no task can seem to be due in the past.
        tick = int(variables.required("xTickCount"))
        is_started = bool(int(variables.required("xSchedulerRunning")))
        is_locked = bool(variables.number("uxSchedulerSuspended"))
        expected = int(variables.required("uxCurrentNumberOfTasks"))
        current = int(variables.required(CURRENT_TASK))
        if not expected and not current:
            return Snapshot(tick=tick)
        found, damage = self.lists.walk()
        self._known |= found | {current}
        running = current if is_started else None
        tasks: list[Task] = []
        for address in sorted(self._known):
            block = self.lists.control_block(address)
            state_list = self.lists.holding(block) if block else None
            if block and (state_list or address == running):
                tasks.append(self._task(block, state_list, address == running, tick))
        tasks = [replace(task, number=task.number or at) for at, task in enumerate(tasks, 1)]
        if is_started and all(task.address != current for task in tasks):
            damage.append(f"{CURRENT_TASK} is 0x{current:08x}, where there is no task")
        if len(tasks) != expected:
            damage.append(
                f"the kernel counts {count(expected, 'task')}, but {len(tasks)} were found"
            )
        tasks.sort(key=lambda task: (-task.priority, task.number))
        name_bytes = variables.at(variables.task_type, 0).member("pcTaskName").size
        return Snapshot(tuple(tasks), is_started, tick, is_locked, tuple(damage), name_bytes - 1)

    def _task(
        self, block: Value, state_list: StateList | None, is_running: bool, tick: int
    ) -> Task:
        state: State = "running"
        wait = None
        if state_list and not is_running:
            state, wait = self._state(block, state_list, tick)
        priority, base = number(block, "uxPriority"), optional_number(block, "uxBasePriority")
        return Task(
            address_of(block),
            optional_number(block, "uxTCBNumber") or 0,
            name_of(block),
            state,
            priority,
            priority if base is None else base,
            self._is_idle(block),
            wait,
        )

    def _state(self, block: Value, state_list: StateList, tick: int) -> tuple[State, Wait | None]:
        if state_list.role in ("ready", "deleted"):
            return state_list.role, None
        pending = self._variables.find("xPendingReadyList")
        if pending and container_of(block.member("xEventListItem")) == pending.address:
            return "ready", None  # woken by an interrupt while the scheduler is suspended
        wait = self._waits.of(block)
        if state_list.role == "suspended":  # which also holds those that wait without a timeout
            return "blocked" if wait else "suspended", wait
        left = (
            number(block, "xStateListItem", "xItemValue") - tick
        ) & self._variables.longest_delay
        return "blocked", replace(wait or Wait("delay"), ticks_left=left)

    def _is_idle(self, block: Value) -> bool:
        handle = self._variables.find("xIdleTaskHandle") or self._variables.find("xIdleTaskHandles")
        if handle is None:
            return name_of(block) == "IDLE"
        return int(handle[0] if handle.type.kind == "array" else handle) == block.address


def name_of(block: Value) -> str:
    name = block.member("pcTaskName")
    return text_of(name.raw().to_bytes(name.size, "little")) or "(unnamed)"
