"""The kernel's variables and types, whichever of them this version and configuration have."""

from contextlib import suppress
from functools import cache, cached_property

from firmhand.firmware.program import Program
from firmhand.firmware.rtos.look import Look
from firmhand.firmware.values import Scope, Type, Value
from firmhand.firmware.values.errors import decoding, no_debug_information
from firmhand.firmware.values.globals import file_of
from firmhand.firmware.values.storage import Missing, Storage
from firmhand.model.errors import FirmhandError
from firmhand.model.target import Memory
from firmhand.model.text import printable

CURRENT_TASK, CURRENT_TASKS = "pxCurrentTCB", "pxCurrentTCBs"
READY_LISTS = "pxReadyTasksLists"
_ABSENT = ("unknown_name", "ambiguous_name", "target_running", "no_debug_information")


class Variables:
    def __init__(self, memory: Memory, program: Program) -> None:
        self.look = Look(memory, program)
        self.scope = Scope(self.look, program)
        self.find = cache(self._find)
        self.type_named = cache(self._type_named)
        self._file_of = cache(self._file_defining)

    def required(self, name: str) -> Value:
        if found := self.find(name):
            return found
        if self.scope.program.symbols_named(CURRENT_TASKS):
            raise FirmhandError(
                "unsupported_rtos",
                "This FreeRTOS schedules several cores (SMP), which firmhand does not read.",
                f"`evaluate` shows its variables, such as `*{CURRENT_TASKS}[0]`.",
            )
        raise no_debug_information(
            f"The firmware has FreeRTOS, but its ELF does not describe `{name}`.",
            "Compile the kernel's sources with -g, which does not change the code.",
        )

    def number(self, name: str, beside: str = READY_LISTS) -> int | None:
        found = self.find(name, beside)
        return int(found) if found else None

    @cached_property
    def task_type(self) -> Type:
        return self.required(CURRENT_TASK).type.element

    @cached_property
    def longest_delay(self) -> int:
        """portMAX_DELAY"""
        return (1 << self.required("xTickCount").bits) - 1

    def at(self, type_: Type, address: int) -> Value:
        return Value(self.scope, type_, Storage.at(address))

    def whole(self, type_: Type, address: int) -> Value:
        """Read at once. Raises `Unreadable`."""
        self.look.read(address, type_.size or 0)
        return self.at(type_, address)

    def offset(self, type_: Type, member: str) -> int:
        return address_of(self.at(type_, 0).member(member))

    def _find(self, name: str, beside: str = READY_LISTS) -> Value | None:
        """In the file that defines `beside`, since an application may use the same names."""
        try:
            found = self.scope.lookup(name, self._file_of(beside))
        except FirmhandError as error:
            if error.code in _ABSENT:
                return None
            raise
        is_gone = found.type.kind == "unknown" or isinstance(found.storage.only, Missing)
        return None if is_gone else found

    def _file_defining(self, name: str) -> str | None:
        with decoding():
            return next(map(file_of, self.scope.globals.variables(name)), None)

    def _type_named(self, *tags: str) -> Type | None:
        """A structure, by any of the tags that it has had."""
        for tag in tags:
            with suppress(FirmhandError):
                if (found := self.scope.type_named(f"struct {tag}")).size:
                    return found
        return None


def address_of(value: Value) -> int:
    return value.address or 0


def number(record: Value, *path: str) -> int:
    for name in path:
        record = record.member(name)
    return int(record)


def optional_number(record: Value, name: str) -> int | None:
    found = record.find_member(name)
    return int(found) if found else None


def container_of(item: Value) -> int:
    """The list that holds an item. V10.1 renamed the member."""
    return int(item.find_member("pxContainer") or item.member("pvContainer"))


def text_of(data: bytes) -> str:
    return printable(data.partition(b"\0")[0].decode(errors="replace"))
