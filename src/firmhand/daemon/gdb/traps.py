"""GDB's breakpoints. They are in the core, beside everybody else's, only while GDB runs it."""

import contextlib
from collections.abc import Sequence

from firmhand.bench.mcu.breakpoints import Breakpoint, On
from firmhand.bench.mcu.mcu import Mcu
from firmhand.model.errors import FirmhandError
from firmhand.model.memory import Span
from firmhand.model.probe import Ability

MAX_TRAPS = 256
# By their number in a Z packet. The address decides between a comparator and a BKPT.
_KINDS: tuple[On, ...] = ("execute", "execute", "write", "read", "access")


class Trap(Breakpoint):
    """It has no number, so `clear_breakpoints` and `status` pass it by."""

    def __str__(self) -> str:
        if self.span:
            return f"GDB's watchpoint on {self.on} of {self.at}"
        return f"GDB's breakpoint at {self.at}" if self.addresses else f"GDB's catch of a {self.on}"

    @classmethod
    def in_code(cls, addresses: Sequence[int], sp: int | None = None) -> "Trap":
        return cls("execute", f"0x{addresses[0]:08x}", sp=sp, addresses=tuple(addresses))


class Traps:
    def __init__(self) -> None:
        self.catches: set[On] = {"fault"}
        self._wanted: dict[tuple[int, Span], Trap] = {}
        self._placed: list[Trap] = []

    @property
    def watches(self) -> list[Trap]:
        return [each for each in self._wanted.values() if each.span]

    def for_a_run(self, mcu: Mcu) -> list[Trap]:
        can_catch = Ability.CATCH not in mcu.connection.lacks
        return [*self._wanted.values(), *(Trap(on) for on in sorted(self.catches) if can_catch)]

    def breaks_at(self, pc: int | None) -> bool:
        return any(pc in each.addresses for each in self._wanted.values())

    def insert(self, mcu: Mcu, kind: int, span: Span) -> None:
        if len(self._wanted) >= MAX_TRAPS:
            raise FirmhandError("bad_argument", f"GDB can have {MAX_TRAPS} breakpoints.")
        if (on := _KINDS[kind]) == "execute":
            new = Trap.in_code([span.start & ~1])
        elif not span.length:
            raise FirmhandError("bad_argument", "There are no bytes to watch.")
        else:
            mcu.connection.require(Ability.WATCH)
            new = Trap(on, f"0x{span.start:08x}", span=span)
        mcu.arming.check([*mcu.breakpoints.in_force, *self._wanted.values(), new])
        self._wanted[kind, span] = new

    def remove(self, kind: int, span: Span) -> None:
        self._wanted.pop((kind, span), None)

    def clear(self) -> None:
        self._wanted.clear()

    def place(self, mcu: Mcu, traps: list[Trap]) -> None:
        """Ahead of the others, so that a stop that both want is known to be GDB's."""
        mcu.arming.check([*mcu.breakpoints.in_force, *traps])
        for each in traps:
            each.hits = 0
            each.look(mcu.probe)
        self._placed = traps
        mcu.breakpoints.all[:0] = traps

    @property
    def are_placed(self) -> bool:
        return bool(self._placed)

    def lift(self, mcu: Mcu) -> None:
        placed, self._placed = self._placed, []
        mcu.breakpoints.all[:] = [each for each in mcu.breakpoints.all if each not in placed]
        if placed and mcu.state:
            with contextlib.suppress(FirmhandError):  # what a lost link leaves is cleared later
                if not mcu.is_halted and Ability.ARM_RUNNING in mcu.connection.lacks:
                    mcu.halt()
                    mcu.resume()
                    return
                mcu.arm()
                mcu.outrun_removed()
