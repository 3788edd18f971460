"""What analysis may ask of a target, whether it is live, a dump, a caller's frame or a task."""

from typing import Protocol

GENERAL_REGISTERS = (*(f"r{number}" for number in range(13)), "sp", "lr", "pc")
SPECIAL_REGISTERS = ("xpsr", "msp", "psp", "control", "primask", "basepri", "faultmask")
ARMV8M_REGISTERS = (
    *("msplim", "psplim", "msp_s", "psp_s", "msp_ns", "psp_ns"),
    *("msplim_s", "psplim_s", "msplim_ns", "psplim_ns"),
)
FPU_REGISTERS = (*(f"s{number}" for number in range(32)), "fpscr")


class Memory(Protocol):
    def read(self, address: int, length: int) -> bytes:
        """Return exactly `length` bytes, or raise `Unreadable`."""
        ...


class Stopped(Memory, Protocol):
    def register(self, name: str) -> int | None:
        """The raw bits of a register named above, or None where it is absent or unknown.

        "dhcsr" is the debug status just before the core was halted, since halting ends a lockup.
        """
        ...


def read_word(memory: Memory, address: int) -> int:
    return int.from_bytes(memory.read(address, 4), "little")
