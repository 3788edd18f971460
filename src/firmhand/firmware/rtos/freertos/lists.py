"""Finding every task through the scheduler's lists, however damaged they are."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from firmhand.firmware.rtos.freertos.variables import (
    READY_LISTS,
    Variables,
    address_of,
    container_of,
    number,
)
from firmhand.firmware.values import Value
from firmhand.model.errors import Unreadable

MAX_TASKS = 512
Role = Literal["ready", "delayed", "suspended", "deleted"]
_OTHER_LISTS: dict[str, Role] = {
    "xDelayedTaskList1": "delayed",
    "xDelayedTaskList2": "delayed",
    "xSuspendedTaskList": "suspended",
    "xTasksWaitingTermination": "deleted",
}


@dataclass(frozen=True)
class StateList:
    name: str
    role: Role
    value: Value


class Lists:
    def __init__(self, variables: Variables) -> None:
        self._variables = variables

    @cached_property
    def by_address(self) -> dict[int, StateList]:
        ready = self._variables.required(READY_LISTS)
        lists = [
            StateList(f"{READY_LISTS}[{priority}]", "ready", ready[priority])
            for priority in range(ready.type.length or 0)
        ]
        for name, role in _OTHER_LISTS.items():
            if value := self._variables.find(name):
                lists.append(StateList(name, role, value))
        return {address_of(each.value): each for each in lists}

    def walk(self) -> tuple[set[int], list[str]]:
        """The control blocks that the lists lead to, and what is wrong with the lists."""
        variables = self._variables
        ready = variables.required(READY_LISTS)
        variables.whole(ready.type, address_of(ready))
        found: set[int] = set()
        damage = []
        for address, each in self.by_address.items():
            variables.whole(each.value.type, address)
            problems = [self._follow(each, link, found) for link in ("pxNext", "pxPrevious")]
            if problem := next(filter(None, problems), None):
                damage.append(f"{each.name} {problem}")
        return found, damage

    def control_block(self, address: int) -> Value | None:
        """None unless a task is there: both of its list items point back at it."""
        if not address or address % 4:
            return None
        try:
            block = self._variables.whole(self._variables.task_type, address)
        except Unreadable:
            return None
        owners = [number(block, item, "pvOwner") for item in ("xStateListItem", "xEventListItem")]
        return block if owners == [address, address] else None

    def holding(self, block: Value) -> StateList | None:
        return self.by_address.get(container_of(block.member("xStateListItem")))

    def _follow(self, state_list: StateList, link: str, found: set[int]) -> str | None:
        """One way round, which adds to `found`. The other way reaches what lies past a break."""
        end = state_list.value.member("xListEnd")
        seen: list[int] = []
        for item, block in self._items(end, link):
            after = f" after the task at 0x{seen[-1]:08x}" if seen else ""
            if block is None:
                return f"leads{after} to 0x{item:08x}, where there is no task"
            if address_of(block) in seen:
                return f"goes round in a circle{after}"
            if len(found) >= MAX_TASKS:
                return f"leads to more than {MAX_TASKS} tasks"
            seen.append(address_of(block))
            found.add(seen[-1])
            if self.holding(block) is not state_list:
                return f"holds the task at 0x{seen[-1]:08x}, which says that it is elsewhere"
        length = number(state_list.value, "uxNumberOfItems")
        return None if length == len(seen) else f"counts {length:,} tasks, but holds {len(seen)}"

    def _items(self, end: Value, link: str) -> Iterator[tuple[int, Value | None]]:
        offset = self._variables.offset(self._variables.task_type, "xStateListItem")
        item = number(end, link)
        while item != end.address:
            block = self.control_block(item - offset)
            yield item, block
            if block is None:
                return
            item = number(block, "xStateListItem", link)
