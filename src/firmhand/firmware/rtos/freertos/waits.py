"""What a blocked task waits on. A task records only the list that it is in, inside the object."""

from collections.abc import Collection, Iterable
from contextlib import suppress
from functools import cached_property

from firmhand.firmware.rtos.freertos.variables import (
    Variables,
    address_of,
    container_of,
    number,
    optional_number,
    text_of,
)
from firmhand.firmware.rtos.handles import name_objects
from firmhand.firmware.rtos.model import Wait
from firmhand.firmware.values import Type, Value
from firmhand.model.errors import Unreadable

_WAITING_FOR_NOTIFICATION = 1
_CONTROL_BITS = 8  # at the top of the event item's value, while it waits on an event group
_IN_USE, _WAIT_FOR_ALL = 0x80, 0x04
_IS_MESSAGE_BUFFER = 1
_QUEUE_LISTS = {"xTasksWaitingToReceive": "receive", "xTasksWaitingToSend": "send"}
_STREAM_WAITERS = {"xTaskWaitingToReceive": "receive", "xTaskWaitingToSend": "send"}
_REGISTRY = "xQueueRegistry"
_KERNEL_TABLES = (_REGISTRY, "xKernelObjectPool")
_MAX_NAME_BYTES = 32


class Waits:
    def __init__(self, variables: Variables) -> None:
        self._variables = variables

    def of(self, block: Value) -> Wait | None:
        """None for a task that only sleeps, or is suspended."""
        item = block.member("xEventListItem")
        if waiters := container_of(item):
            with suppress(Unreadable):
                if wait := self._event_group(item, waiters) or self._queue(waiters):
                    return wait
            return Wait("unknown object", waiters, detail="which is damaged or has been freed")
        states = block.find_member("ucNotifyState")
        slots = states.raw().to_bytes(states.size, "little") if states else b""
        if _WAITING_FOR_NOTIFICATION not in slots:
            return None
        index = slots.index(_WAITING_FOR_NOTIFICATION)
        return Wait("notification", detail=f"index {index}" if index else "")

    @cached_property
    def stream_type(self) -> Type | None:
        return self._variables.type_named("StreamBufferDef_t", "xSTREAM_BUFFER")

    def stream_buffer(self, task: int, pointers: Iterable[int]) -> Wait | None:
        """A stream buffer wakes its task by a notification. The task still holds its address."""
        for address in dict.fromkeys(pointers):
            with suppress(Unreadable):
                assert self.stream_type
                if wait := _stream_wait(self._variables.whole(self.stream_type, address), task):
                    return wait
        return None

    def names(self, objects: Collection[int]) -> dict[int, str]:
        registered = self._registered(objects)
        others = {address for address in objects if address not in registered}
        return registered | name_objects(self._variables.scope, others, _KERNEL_TABLES)

    def _registered(self, objects: Collection[int]) -> dict[int, str]:
        registry = self._variables.find(_REGISTRY, _REGISTRY)
        if registry is None or not objects:
            return {}
        self._variables.whole(registry.type, address_of(registry))
        names = {}
        for entry in (registry[index] for index in range(registry.type.length or 0)):
            handle, name = number(entry, "xHandle"), number(entry, "pcQueueName")
            if name and handle in objects:
                with suppress(Unreadable):
                    names[handle] = text_of(self._variables.look.read(name, _MAX_NAME_BYTES))
        return {handle: name for handle, name in names.items() if name}

    def _event_group(self, item: Value, waiters: int) -> Wait | None:
        value = item.member("xItemValue")
        control, wanted = divmod(int(value), 1 << value.bits - _CONTROL_BITS)
        if not control & _IN_USE:
            return None
        type_ = self._variables.type_named("EventGroupDef_t", "xEventGroupDefinition")
        if type_ is None:
            return None
        address = waiters - self._variables.offset(type_, "xTasksWaitingForBits")
        group = self._variables.whole(type_, address)
        if not self._is_list(group.member("xTasksWaitingForBits")):
            return None
        how = "all" if control & _WAIT_FOR_ALL else "any"
        detail = f"for {how} of 0x{wanted:x} (has 0x{number(group, 'uxEventBits'):x})"
        return Wait("event group", address, detail=detail)

    def _queue(self, waiters: int) -> Wait | None:
        """The list is one of a queue's two: only the right guess finds the other beside it."""
        type_ = self._variables.type_named("QueueDefinition")
        for member, verb in _QUEUE_LISTS.items() if type_ else ():
            assert type_
            queue = self._variables.whole(type_, waiters - self._variables.offset(type_, member))
            if all(self._is_list(queue.member(name)) for name in _QUEUE_LISTS):
                return _queue_wait(queue, verb)
        return None

    def _is_list(self, value: Value) -> bool:
        return number(value, "xListEnd", "xItemValue") == self._variables.longest_delay


def _queue_wait(queue: Value, verb: str) -> Wait:
    address = address_of(queue)
    if not number(queue, "pcHead"):
        # Before V10.1, a mutex kept its holder in the place of a queue's tail.
        holder = optional_number(queue, "pcTail")
        if holder is None:
            holder = number(queue, "u", "xSemaphore", "xMutexHolder")
        return Wait("mutex", address, holder=holder or None)
    if not number(queue, "uxItemSize"):
        return Wait("semaphore", address)
    fill = f"{number(queue, 'uxMessagesWaiting')} of {number(queue, 'uxLength')}"
    return Wait("queue", address, detail=f"to {verb} (holds {fill})")


def _stream_wait(buffer: Value, task: int) -> Wait | None:
    head, tail, length = (number(buffer, name) for name in ("xHead", "xTail", "xLength"))
    is_sound = max(head, tail) < length and 0 < number(buffer, "xTriggerLevelBytes") <= length
    for member, verb in _STREAM_WAITERS.items():
        if is_sound and number(buffer, member) == task and number(buffer, "pucBuffer"):
            is_messages = number(buffer, "ucFlags") & _IS_MESSAGE_BUFFER
            return Wait(
                "message buffer" if is_messages else "stream buffer",
                address_of(buffer),
                detail=f"to {verb} (holds {(head - tail) % length} of {length - 1} bytes)",
            )
    return None
