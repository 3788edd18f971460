"""Run control goes straight to the debug registers, because pyOCD's own calls swallow the sticky
bit that tells of a reset."""

import time
from collections.abc import Sequence

from pyocd.core import exceptions
from pyocd.core.target import Target

from firmhand.drivers.probes import core_state
from firmhand.drivers.probes import debug_registers as reg
from firmhand.drivers.probes.comparators import Comparators
from firmhand.drivers.probes.pyocd.bus import Bus
from firmhand.drivers.probes.pyocd.cores import Cores
from firmhand.model.probe import CoreStatus, ResetMethod
from firmhand.model.traps import Stepped, TrapLimits, Traps, Watch

_HALT_TIMEOUT_S = 1.0
_STEP_TIMEOUT_S = 0.2


class RunControl:
    def __init__(self, bus: Bus, cores: Cores) -> None:
        self._bus, self._ap, self._cores = bus, bus.ap, cores
        self._comparators: Comparators | None = None
        self._matched: tuple[Watch, ...] = ()
        self._can_sample = self._has_sampler()
        self._dhcsr_before_halt = 0

    def _has_sampler(self) -> bool:
        try:
            self._ap.read32(reg.DWT_PCSR)
        except exceptions.TransferFaultError:
            return False
        return True

    def status(self) -> CoreStatus:
        sampler = [reg.DWT_PCSR] if self._can_sample else []
        dhcsr, dfsr, *samples = self._bus.read_words([reg.DHCSR, reg.DFSR, *sampler])
        if self._bus.dhcsr(dhcsr) & reg.S_RESET_ST:
            # The first read tells of the past, and the second of the present.
            dhcsr, dfsr = self._bus.read_words([reg.DHCSR, reg.DFSR])
            self._bus.dhcsr(dhcsr)
        was_reset, self._bus.was_reset = self._bus.was_reset, False
        sampled_pc = core_state.sampled_pc(samples[0]) if samples else None
        run, stopped_by = core_state.run_state(dhcsr), core_state.stopped_by(dfsr)
        if run == "halted" and stopped_by == "watchpoint" and self._comparators:
            self._matched = self._matched or self._comparators.matched()
        return CoreStatus(run, was_reset, sampled_pc, stopped_by, self._matched)

    def read_registers(self, names: Sequence[str]) -> dict[str, int]:
        pending = {}
        for number in dict.fromkeys(reg.REGISTER_NUMBERS[name] for name in names):
            self._ap.write32(reg.DCRSR, number)
            pending[number] = (
                self._ap.read32(reg.DHCSR, now=False),
                self._ap.read32(reg.DCRDR, now=False),
            )
        answers = {number: (dhcsr(), value()) for number, (dhcsr, value) in pending.items()}
        for dhcsr, _ in answers.values():
            self._check_transfer(dhcsr)
        values = {"dhcsr": self._dhcsr_before_halt}
        for name in names:
            _, value = answers[reg.REGISTER_NUMBERS[name]]
            shift = reg.PACKED_SHIFTS.get(name)
            values[name] = value if shift is None else (value >> shift) & 0xFF
        return values

    def write_register(self, name: str, value: int) -> None:
        if name in reg.PACKED_SHIFTS:
            packed = {**self.read_registers(list(reg.PACKED_SHIFTS)), name: value & 0xFF}
            value = sum(packed[each] << shift for each, shift in reg.PACKED_SHIFTS.items())
        self._ap.write32(reg.DCRDR, value)
        self._ap.write32(reg.DCRSR, reg.REGISTER_NUMBERS[name] | reg.DCRSR_WRITE)
        self._check_transfer(self._ap.read32(reg.DHCSR))

    def _check_transfer(self, dhcsr: int) -> None:
        if ~self._bus.dhcsr(dhcsr) & (reg.S_HALT | reg.S_REGRDY):
            raise core_state.left_halt()

    def halt(self) -> None:
        if (dhcsr := self._bus.dhcsr()) & reg.S_HALT:
            return
        self._dhcsr_before_halt = dhcsr
        self._ap.write32(reg.DHCSR, reg.DHCSR_KEY | reg.C_DEBUGEN | reg.C_HALT)
        self._await_halt()

    def _await_halt(self) -> None:
        deadline = time.monotonic() + _HALT_TIMEOUT_S
        while not self._bus.dhcsr() & reg.S_HALT:
            if time.monotonic() > deadline:
                raise core_state.does_not_halt()

    def resume(self) -> None:
        self._leave_halt()
        # C_MASKINTS may change only while the core stays halted.
        self._ap.write32(reg.DHCSR, reg.DHCSR_KEY | reg.C_DEBUGEN | reg.C_HALT)
        self._ap.write32(reg.DHCSR, reg.DHCSR_KEY | reg.C_DEBUGEN)
        self._bus.flush()

    def _leave_halt(self) -> None:
        self._dhcsr_before_halt, self._matched = 0, ()
        self._ap.write32(reg.DFSR, reg.DFSR_ALL)

    def step(self) -> Stepped:
        self._leave_halt()
        masked = reg.DHCSR_KEY | reg.C_DEBUGEN | reg.C_MASKINTS
        self._ap.write32(reg.DHCSR, masked | reg.C_HALT)
        self._ap.write32(reg.DHCSR, masked | reg.C_STEP)
        deadline = time.monotonic() + _STEP_TIMEOUT_S
        while not self._bus.dhcsr() & reg.S_HALT:
            if time.monotonic() > deadline:  # a WFI, waiting for an interrupt that is held off
                self._ap.write32(reg.DHCSR, masked | reg.C_HALT)
                self._await_halt()
        self._ap.write32(reg.DHCSR, reg.DHCSR_KEY | reg.C_DEBUGEN | reg.C_HALT)
        dfsr = self._ap.read32(reg.DFSR, now=False)
        now = self.read_registers(["pc", "sp", "xpsr"])
        return Stepped(
            now["pc"],
            now["sp"],
            now["xpsr"] & reg.EXCEPTION_NUMBER,
            core_state.stopped_by(dfsr()),
        )

    def _units(self) -> Comparators:
        if self._comparators is None:
            architecture = self._cores.chosen.architecture.name
            is_armv8m = architecture.startswith("ARMv8")
            self._comparators = Comparators(self._ap, self._bus.dhcsr, is_armv8m=is_armv8m)
            if not self._bus.dhcsr() & reg.S_HALT:
                self._ap.write32(reg.DFSR, reg.DFSR_ALL)  # an earlier debugger's
        return self._comparators

    def trap_limits(self) -> TrapLimits:
        return self._units().limits

    def set_traps(self, traps: Traps) -> None:
        self._units().arm(traps)
        self._bus.flush()

    def disarm(self) -> None:
        if self._comparators:
            self._comparators.arm(Traps())

    def reset_and_halt(self, method: ResetMethod) -> None:
        if self._comparators:
            self._comparators.forget()
        if method == "hardware":
            self._reset_by_wire()
        else:
            self._cores.reset_and_halt()
        try:
            self._await_halt()
        finally:
            self._cores.end_reset()
        self._bus.was_reset, self._dhcsr_before_halt = False, 0

    def _reset_by_wire(self) -> None:
        """A reset wire that leads nowhere fails silently, so look for the catch that it causes."""
        self.halt()
        self._ap.write32(reg.DFSR, reg.DFSR_ALL)
        self._cores.reset_and_halt(Target.ResetType.HARDWARE)
        if not self._ap.read32(reg.DFSR) & reg.DFSR_VCATCH:
            raise core_state.reset_line_is_dead()
