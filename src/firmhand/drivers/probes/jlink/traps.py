"""Breakpoints and watchpoints. The library rewrites the comparators, so they are set through it."""

from typing import Any

import pylink

from firmhand.drivers.probes import debug_registers as reg
from firmhand.drivers.probes.comparators import Comparators
from firmhand.drivers.probes.jlink.bus import Bus
from firmhand.model.probe import Ability, unsupported
from firmhand.model.traps import Traps, Watch

_ANY_VALUE = 0xFFFF_FFFF
_DFSR_OF_REASON = {
    pylink.JLinkHaltReasons.CODE_BREAKPOINT: reg.DFSR_BKPT,
    pylink.JLinkHaltReasons.DATA_BREAKPOINT: reg.DFSR_DWTTRAP,
    pylink.JLinkHaltReasons.VECTOR_CATCH: reg.DFSR_VCATCH,
}


class LibraryTraps:
    def __init__(self, link: Any, bus: Bus, *, is_armv8m: bool) -> None:
        self._link, self._bus = link, bus
        self._comparators = Comparators(bus, bus.dhcsr, is_armv8m=is_armv8m)
        self.limits = self._comparators.limits
        self._breakpoints: dict[int, int] = {}  # each with the library's handle
        self._watches: dict[Watch, int] = {}

    def arm(self, traps: Traps) -> None:
        for address in self._breakpoints.keys() - set(traps.breakpoints):
            self._link.breakpoint_clear(self._breakpoints.pop(address))
        for watch in self._watches.keys() - set(traps.watches):
            self._link.watchpoint_clear(self._watches.pop(watch))
        for address in set(traps.breakpoints) - self._breakpoints.keys():
            self._breakpoints[address] = self._link.hardware_breakpoint_set(address, thumb=True)
        for watch in set(traps.watches) - self._watches.keys():
            self._watches[watch] = self._link.watchpoint_set(
                watch.span.start,
                addr_mask=watch.span.length - 1,
                data_mask=_ANY_VALUE,
                read=watch.access != "write",
                write=watch.access != "read",
            )
        self._comparators.set_catches(traps)

    def confirm(self) -> None:
        """SEGGER promises only that they reach the comparators when it starts the core."""
        read, limits = self._bus.read32, self.limits
        enabled = sum(read(reg.FP_COMP0 + 4 * n) & 1 for n in range(limits.breakpoints))
        watched = {
            read(reg.DWT_COMP0 + n * reg.DWT_COMPARATOR_BYTES) for n in range(limits.watches)
        }
        words = {address & ~3 for address in self._breakpoints}
        if enabled < len(words) or any(each.span.start not in watched for each in self._watches):
            raise unsupported(Ability.ARM_RUNNING, "SEGGER's library put them off; `halt` first")

    def wipe(self) -> None:
        """For a halted core the library changes the comparators only when it restarts it."""
        self.arm(Traps())
        self._comparators.forget()
        self._comparators.arm(Traps())

    def matched(self) -> tuple[Watch, ...]:
        if len(self._watches) == 1:
            return tuple(self._watches)
        starts = [
            self._bus.read32(reg.DWT_COMP0 + reason.Index * reg.DWT_COMPARATOR_BYTES)
            for reason in self._link.cpu_halt_reasons()
            if reason.data_breakpoint() and reason.Index >= 0
        ]
        return tuple(watch for watch in self._watches if watch.span.start in starts)


def halt_reasons(link: Any) -> int:
    """As bits of the DFSR, which the library may have cleared."""
    return sum({_DFSR_OF_REASON.get(each.HaltReason, 0) for each in link.cpu_halt_reasons()})
