"""A board's breakpoints as they were asked for, and the addresses that they mean just now."""

import itertools
from dataclasses import dataclass
from typing import Literal

from firmhand.bench.identified import Identified
from firmhand.config.values import parse_address
from firmhand.firmware.code_places import NAME_AND_OFFSET, find_code
from firmhand.firmware.peripherals.naming import register_name
from firmhand.firmware.program import Program
from firmhand.firmware.thumb.code import Code
from firmhand.firmware.unwind import Frame
from firmhand.firmware.values import Scope, Value
from firmhand.firmware.values.conditions import frame_at, mistake_in
from firmhand.model.errors import FirmhandError, Unreadable
from firmhand.model.memory import Span, is_device
from firmhand.model.target import Memory
from firmhand.model.text import printable

On = Literal["execute", "read", "write", "access", "fault", "reset"]
WATCHES = ("read", "write", "access")
_SHOWN_BYTES = 16
_MAX_KEPT_BYTES = 1024


@dataclass(eq=False)
class Breakpoint:
    on: On
    at: str = ""
    condition: str | None = None
    length: int | None = None
    number: int = 0  # 0 for one that only serves a call in progress
    sp: int | None = None  # only in the call that has this stack pointer
    addresses: tuple[int, ...] = ()
    span: Span | None = None
    value: Value | None = None  # what gives a watch's bytes their type
    content: bytes | None = None  # those bytes when last seen
    register: str | None = None  # of a peripheral, at the start of `span`
    remark: str = ""
    problem: str = ""  # why it is not in force
    hits: int = 0

    def __str__(self) -> str:
        if not self.number:
            return "this call"
        at = printable(self.at)
        at += f" ({self.register})" if self.register and self.register not in at else ""
        what = {"execute": f"breakpoint {self.number} at {at}"}.get(self.on)
        what = what or (
            f"watchpoint {self.number} on {self.on} of {at}"
            if at
            else f"catch {self.number} of any {self.on}"
        )
        return f"{what} if {printable(self.condition)}" if self.condition else what

    @property
    def is_by_symbol(self) -> bool:
        return bool(self.at) and parse_address(self.at) is None

    def resolve(self, memory: Memory, program: Program, frame: Frame | None = None) -> None:
        address = parse_address(self.at)
        if self.on in WATCHES and (offset := NAME_AND_OFFSET.fullmatch(self.at)):
            starts = {symbol.address for symbol in program.symbols_named(offset[1])}
            address = starts.pop() + int(offset[2], 0) if len(starts) == 1 else None
        if self.on == "execute" and address is None:
            places = find_code(Code(memory, program), self.at)
            self.addresses, self.remark = places.addresses, places.remark
        elif self.on == "execute" and address is not None:
            self.addresses = (address & ~1,)
        elif address is not None:
            self.span = Span.at(address, self.length or (4 if address % 4 == 0 else 1))
        elif self.on in WATCHES:
            value = Scope(memory, program, frame).evaluate(self.at)
            if value.address is None or not (self.length or value.size):
                raise FirmhandError(
                    "not_in_memory",
                    f"`{printable(self.at)}` has no place in memory to watch.",
                    "Name a variable, or what a pointer points to (*p).",
                )
            self.span = Span.at(value.address, self.length or value.size)
            self.value = value if self.span.length == value.size else None
        self.register = register_name(memory, self.span.start) if self.span else None
        self.problem = ""

    def depth_at(self, program: Program, pc: int) -> int:
        """Which of the functions that are inlined into one another there it was set in."""
        places = [each.place for each in program.activations(pc)]
        name = self.at.replace("\\", "/").rpartition("/")[2]
        meant = (
            n for n, place in enumerate(places) if name in (place.function, place.file_and_line)
        )
        return next(meant, 0) if self.on == "execute" else 0

    def check_condition(self, memory: Memory, program: Program) -> None:
        """Raises if it could be checked at no stop. A watchpoint stops in any function."""
        if not self.condition:
            return
        frames = [frame_at(program, pc, self.depth_at(program, pc)) for pc in self.addresses]
        scopes = [Scope(memory, program, frame) for frame in frames] or [Scope(memory, program)]
        mistakes = [mistake_in(self.condition, scope) for scope in scopes]
        if mistakes[0] and all(mistakes):
            raise mistakes[0]

    def look(self, memory: Memory) -> None:
        """A register changes by itself too, so its value tells something only of a write."""
        self.content = None
        is_written_register = self.register and self.on == "write"
        if self.span and (is_written_register or not is_device(self.span.start)):
            try:
                self.content = memory.read(self.span.start, min(self.span.length, _MAX_KEPT_BYTES))
            except Unreadable:
                self.content = None

    def shown(self, content: bytes | None) -> str | None:
        if content is None:
            return None
        if self.value and len(content) == self.value.size:
            return self.value.with_bytes(content).text()
        if len(content) in (1, 2, 4, 8):
            return f"0x{content[::-1].hex()}"
        return content[:_SHOWN_BYTES].hex(" ") + (" ..." if len(content) > _SHOWN_BYTES else "")


class Breakpoints:
    def __init__(self) -> None:
        self.all: list[Breakpoint] = []
        # Start-up code overwrites a BKPT in RAM, so they go in again at this stop in `main`.
        self.after_copy: Breakpoint | None = None  # also in `all`, if a comparator was free
        self.is_before_copy = False  # since a reset; RAM may still hold the last run's code
        self._numbers = itertools.count(1)
        self._program: Program | None = None

    @property
    def lasting(self) -> list[Breakpoint]:
        return [each for each in self.all if each.number]

    @property
    def in_force(self) -> list[Breakpoint]:
        return [each for each in self.all if not each.problem]

    def at(self, pc: int) -> list[Breakpoint]:
        return [each for each in self.in_force if pc in each.addresses]

    def give_number(self, breakpoint: Breakpoint) -> None:
        breakpoint.number = next(self._numbers)

    def follow(self, firmware: Identified, memory: Memory) -> None:
        """Find each name again once the target holds another build."""
        by_symbol = [each for each in self.all if each.is_by_symbol]
        if by_symbol and firmware.program is not self._program:
            firmware.confirm_whole(memory)
            for each in by_symbol:
                try:
                    if firmware.warning:
                        raise firmware.mismatch_error()
                    each.resolve(memory, firmware.program)
                    each.look(memory)
                except FirmhandError as error:
                    each.problem = error.seen
        self._program = firmware.program
