"""What unwinding yields."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

from firmhand.firmware.dwarf.entries import Die
from firmhand.firmware.program import Place
from firmhand.firmware.thumb.code import plain_word
from firmhand.model.target import Stopped

CALLER_SAVED = (
    *("r0", "r1", "r2", "r3", "r12", "lr", "xpsr", "fpscr"),
    *(f"s{number}" for number in range(16)),
)
Stack = Literal["main", "process"]


@dataclass(frozen=True)
class FrameView:
    """A `Stopped` as one frame saw it. What no callee changed comes from the stop, on demand."""

    stop: Stopped
    recovered: Mapping[str, int | None] = field(default_factory=dict)
    slots: Mapping[str, int] = field(default_factory=dict)  # where a register's value is saved

    def read(self, address: int, length: int) -> bytes:
        return self.stop.read(address, length)

    def register(self, name: str) -> int | None:
        if name in self.recovered:
            return self.recovered[name]
        if name in self.slots:
            return plain_word(self.stop, self.slots[name])
        return self.stop.register(name)

    def with_registers(
        self, values: Mapping[str, int | None], slots: Mapping[str, int] | None = None
    ) -> "FrameView":
        kept = {name: slot for name, slot in self.slots.items() if name not in values}
        return replace(
            self, recovered={**self.recovered, **values}, slots={**kept, **(slots or {})}
        )

    def with_live(self, names: tuple[str, ...]) -> "FrameView":
        """These registers still hold this frame's values, whatever was assumed of the callees."""
        kept = {name: value for name, value in self.recovered.items() if name not in names}
        slots = {name: slot for name, slot in self.slots.items() if name not in names}
        return replace(self, recovered=kept, slots=slots)


@dataclass(frozen=True)
class Interruption:
    """The exception that stopped a frame, and the registers that the core stacked for it."""

    exception: int
    stack: Stack
    frame_address: int
    frame_bytes: int
    is_stacked: bool = True  # false where stacking failed, so that the frame holds nothing


@dataclass(frozen=True)
class Call:
    """One machine-level frame."""

    registers: FrameView
    exception: int  # in whose handler it runs; 0 in thread mode
    # Stopped or interrupted at its PC, which is otherwise a return address.
    is_exact: bool = False
    interruption: Interruption | None = None
    guessed: bool = False
    tail_call: bool = False  # it left by a jump, so that nothing of it is on the stack
    cfa: int | None = None
    sampled: bool = False  # in deep recursion, of which only some frames were read

    @property
    def pc(self) -> int | None:
        return self.registers.register("pc")

    @property
    def sp(self) -> int | None:
        return self.registers.register("sp")

    @property
    def lookup_pc(self) -> int | None:
        """An address inside the instruction in progress, for lines, scopes and location lists."""
        return self.pc if self.is_exact or self.pc is None else self.pc - 1


@dataclass(frozen=True)
class Frame:
    """One source-level frame. Inlined ones share the `call` of the function that holds them."""

    call: Call
    place: Place | None  # None where the PC is lost
    inlined: bool = False
    scopes: tuple[Die, ...] = ()  # the function or inlined call, then its blocks, inwards
    function: Die | None = None  # the one that is not inlined, which has the frame base
    interruption: Interruption | None = None  # on the innermost frame of an interrupted call


@dataclass(frozen=True)
class Unwound:
    frames: list[Frame]
    is_complete: bool  # it reached main, the reset handler or a task's entry
    ended: str
    notes: list[str]  # why frames had to be guessed
