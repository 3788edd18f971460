"""Run control. The library keeps its own idea of the core, so the core is moved only through it.

What the core does is read from its debug registers first, because the library's calls swallow
the sticky bit that tells of a reset.
"""

import contextlib
import time
from collections.abc import Sequence
from typing import Any

import pylink

from firmhand.drivers.probes import core_state
from firmhand.drivers.probes import debug_registers as reg
from firmhand.drivers.probes.jlink.bus import Bus
from firmhand.drivers.probes.jlink.registers import Registers
from firmhand.drivers.probes.jlink.traps import LibraryTraps, halt_reasons
from firmhand.model.errors import FirmhandError, Unreadable
from firmhand.model.probe import CoreStatus, ResetMethod
from firmhand.model.traps import Stepped, StoppedBy, Traps, Watch

_HALT_TIMEOUT_S = 1.0
_RESET_PULSE_S = 0.05
_STRATEGIES = {
    "system": pylink.JLinkResetStrategyCortexM3.NORMAL,
    "hardware": pylink.JLinkResetStrategyCortexM3.RESETPIN,
}


class LibraryCore:
    def __init__(self, link: Any, dll: Any, bus: Bus) -> None:
        self._link, self._dll, self._bus = link, dll, bus
        self.registers = Registers(link, dll, bus)
        self._traps: LibraryTraps | None = None
        self._stop: tuple[StoppedBy, tuple[Watch, ...]] | None = None  # once the library knows
        self._dhcsr_before_halt = self._resets_told = self._resets_at_stop = 0
        self._can_sample = False
        with contextlib.suppress(Unreadable):
            bus.read32(reg.DWT_PCSR)
            self._can_sample = True

    @property
    def traps(self) -> LibraryTraps:
        if self._traps is None:
            self._traps = LibraryTraps(self._link, self._bus, is_armv8m=self.registers.is_armv8m)
            if not self._bus.dhcsr() & reg.S_HALT:
                self._bus.write32(reg.DFSR, reg.DFSR_ALL)  # an earlier debugger's
        return self._traps

    def status(self) -> CoreStatus:
        dhcsr = self._look()
        was_reset = self._resets_told != self._bus.resets_seen
        self._resets_told = self._bus.resets_seen
        sample = self._bus.read32(reg.DWT_PCSR) if self._can_sample and not self._stop else 0
        sampled_pc = core_state.sampled_pc(sample)
        stopped_by, matched = self._stop or ("request", ())
        return CoreStatus(core_state.run_state(dhcsr), was_reset, sampled_pc, stopped_by, matched)

    def _look(self) -> int:
        """Bring the library's idea into line with the core. Returns the DHCSR."""
        if (dhcsr := self._bus.dhcsr()) & reg.S_RESET_ST:
            dhcsr = self._bus.dhcsr()  # the first read tells of the past, the second of the present
        if not self._stop:
            if dhcsr & reg.S_HALT:
                self._take_stop()
        elif not dhcsr & reg.S_HALT:
            self._restart()  # a watchdog has reset it
        elif self._bus.resets_seen != self._resets_at_stop:
            raise FirmhandError(
                "target_lost",
                "The chip was reset while it was halted, which SEGGER's library does not follow.",
                core_state.RECONNECTS,
            )
        return dhcsr

    def _take_stop(self) -> None:
        dfsr = self._bus.read32(reg.DFSR)
        self._link.halted()
        stopped_by = core_state.stopped_by(dfsr | halt_reasons(self._link))
        is_watch = stopped_by == "watchpoint"
        self._stop = stopped_by, self._traps.matched() if is_watch and self._traps else ()
        self._resets_at_stop = self._bus.resets_seen

    def _await_halt(self) -> None:
        deadline = time.monotonic() + _HALT_TIMEOUT_S
        while not self._look() & reg.S_HALT:
            if time.monotonic() > deadline:
                raise core_state.does_not_halt()

    def _require_halt(self) -> None:
        """Asked for a running core's registers, the library would halt it."""
        if not self._look() & reg.S_HALT:
            raise core_state.left_halt()

    def read_registers(self, names: Sequence[str]) -> dict[str, int]:
        self._require_halt()
        return {"dhcsr": self._dhcsr_before_halt, **self.registers.read(names)}

    def write_register(self, name: str, value: int) -> None:
        self._require_halt()
        self.registers.write(name, value)

    def halt(self) -> None:
        if not (dhcsr := self._look()) & reg.S_HALT:
            self._dhcsr_before_halt = dhcsr
            self._dll.JLINKARM_Halt()  # pylink's own call then sleeps for a second
            self._await_halt()

    def halt_if_it_can(self) -> None:
        """A core that does not halt, or answer, is what a reset is for."""
        with contextlib.suppress(FirmhandError, pylink.JLinkException):
            self.halt()

    def resume(self) -> None:
        if self._look() & reg.S_HALT:
            self._restart()

    def _restart(self) -> None:
        self._leave_halt()
        self._link.restart()

    def forget_stop(self) -> None:
        self._stop, self._dhcsr_before_halt = None, 0

    def _leave_halt(self) -> None:
        self.forget_stop()
        self._bus.write32(reg.DFSR, reg.DFSR_ALL)

    def step(self) -> Stepped:
        self._require_halt()
        self._leave_halt()
        try:
            self._link.step()
        except pylink.JLinkException:
            if self._look() & reg.S_HALT:
                raise
            self.halt()  # a WFI, waiting for an interrupt that is held off
        self._await_halt()
        now = self.registers.read(["pc", "sp", "xpsr"])
        exception = now["xpsr"] & reg.EXCEPTION_NUMBER
        return Stepped(now["pc"], now["sp"], exception, self._stop[0] if self._stop else "request")

    def set_traps(self, traps: Traps) -> None:
        self.traps.arm(traps)
        if not self._look() & reg.S_HALT:
            self.traps.confirm()

    def disarm(self) -> None:
        if self._traps:
            self._traps.wipe()

    def reset_and_halt(self, method: ResetMethod) -> None:
        if method == "hardware":
            self._reset_by_wire()
        self._link.set_reset_strategy(_STRATEGIES[method])
        self.reset_as_set()

    def _reset_by_wire(self) -> None:
        """The library's own strategy falls back in silence if the wire leads nowhere."""
        self.halt()
        demcr, before = self._bus.read32(reg.DEMCR), self._bus.resets_seen
        self._bus.write32(reg.DEMCR, demcr | reg.VC_CORERESET)
        self._link.set_reset_pin_low()
        time.sleep(_RESET_PULSE_S)
        self._link.set_reset_pin_high()
        time.sleep(_RESET_PULSE_S)
        # Some chips reset their debug port too, which the library's own reset then brings back.
        with contextlib.suppress(pylink.JLinkException):
            self._bus.dhcsr()
            self._bus.write32(reg.DEMCR, demcr)
            if self._bus.resets_seen == before:
                raise core_state.reset_line_is_dead()

    def reset_as_set(self) -> None:
        self._link.reset(halt=True)
        self.start_afresh()

    def start_afresh(self) -> None:
        """After the library has reset the core, or run code of its own on it."""
        self.forget_stop()
        self._await_halt()
        self._resets_told = self._bus.resets_seen

    def let_go(self) -> None:
        self.disarm()
        if not self._bus.dhcsr() & reg.S_HALT:  # switching debug off would restart a halted core
            self._bus.write32(reg.DHCSR, reg.DHCSR_KEY)
