"""The pyOCD back end. It runs in a child process: see `isolated.py`.

Run control goes straight to the debug registers, because pyOCD's own calls swallow the sticky bit
that tells of a reset.
"""

import contextlib
import functools
import logging
import time
from collections.abc import Callable, Sequence
from typing import Any, Concatenate, ParamSpec, TypeVar

from pyocd.core import exceptions
from pyocd.core.target import Target

from firmhand.drivers.probes import core_state
from firmhand.drivers.probes import debug_registers as reg
from firmhand.drivers.probes.comparators import Comparators
from firmhand.drivers.probes.core_state import unwritable
from firmhand.drivers.probes.pyocd import batch as pyocd_batch
from firmhand.drivers.probes.pyocd import connect as pyocd_connect
from firmhand.drivers.probes.pyocd import failures
from firmhand.drivers.probes.pyocd import flash as pyocd_flash
from firmhand.drivers.probes.pyocd import port as pyocd_port
from firmhand.drivers.probes.pyocd import swo as pyocd_swo
from firmhand.drivers.probes.pyocd.catalogue import ChipCatalogue
from firmhand.drivers.probes.pyocd.cores import Cores, NeedsACore, switch_debug_off
from firmhand.model.dap import Transfer, Transferred
from firmhand.model.errors import FirmhandError, Unreadable
from firmhand.model.memory import MemoryMap, Segment, Span, is_device
from firmhand.model.probe import (
    Connection,
    CoreStatus,
    ProbeListing,
    Progress,
    ResetMethod,
    SwoData,
    Wiring,
)
from firmhand.model.traps import Stepped, TrapLimits, Traps, Watch

_P = ParamSpec("_P")
_R = TypeVar("_R")
_HALT_TIMEOUT_S = 1.0
_STEP_TIMEOUT_S = 0.2


def _explained(
    method: Callable[Concatenate["PyocdProbe", _P], _R],
) -> Callable[Concatenate["PyocdProbe", _P], _R]:
    @functools.wraps(method)
    def explained(self: "PyocdProbe", /, *arguments: _P.args, **keywords: _P.kwargs) -> _R:
        try:
            return method(self, *arguments, **keywords)
        except Exception as error:
            known = error if isinstance(error, FirmhandError) else failures.explain(error)
            if known is None:
                raise
            self._is_garbled |= known.code == "probe_garbled"
            raise known from None

    return explained


class PyocdProbe(ChipCatalogue):
    def __init__(self) -> None:
        super().__init__()
        logging.disable(logging.CRITICAL)  # what matters reaches us as an exception
        self._found: list[Any] = []
        self._session: Any = None
        self._bus: Any = None  # stays so while only the debug port is open
        self._memory_map = MemoryMap()
        self._comparators: Comparators | None = None
        self._matched: tuple[Watch, ...] = ()
        self._can_sample = False
        self._was_reset = self._is_garbled = False
        self._dhcsr_before_halt = 0

    def find_probes(self, probe_id: str | None) -> ProbeListing:
        self._found, problems = pyocd_connect.find_probes(probe_id)
        return ProbeListing([pyocd_connect.describe(probe) for probe in self._found], problems)

    @_explained
    def open(self, probe_id: str, wiring: Wiring, progress: Progress) -> Connection:
        probe = self._listed(probe_id)
        self._session = pyocd_connect.open_session(probe, wiring, progress, NeedsACore)
        # Set first, so that `close` tidies up even if the core that is asked for is missing.
        self._bus = self._session.target.selected_core_or_raise.ap
        self._cores = Cores(self._session.target, wiring.core)
        if wiring.under_reset:
            self._cores.release_others()
        core = self._cores.chosen
        self._bus = core.ap
        self._memory_map = pyocd_flash.memory_map(self._session)
        self._can_sample = self._has_sampler()
        return Connection(
            probe=pyocd_connect.describe(probe),
            chip=self._session.board.target_type,
            core=core.name,
            wire=wiring.wire,
            clock_hz=self._session.options.get("frequency"),
            memory_map=self._memory_map,
            registers=frozenset(core.core_registers.by_name.keys() & reg.REGISTER_NUMBERS.keys()),
            cores=self._cores.names,
            core_number=core.core_number,
            can_exchange=pyocd_batch.is_possible(probe),
        )

    def _listed(self, probe_id: str) -> Any:
        return next(each for each in self._found if pyocd_connect.describe(each).id == probe_id)

    @_explained
    def open_port(self, probe_id: str, wiring: Wiring, progress: Progress) -> None:
        """In place of `open`, for `transfer_dap` and `unlock` alone."""
        probe = self._listed(probe_id)
        self._session = pyocd_connect.open_session(probe, wiring, progress, pyocd_port.PortOnly)

    @_explained
    def transfer_dap(self, transfers: Sequence[Transfer]) -> Transferred:
        has_core = self._bus is not None
        return pyocd_port.transfer(self._session.target.dp, transfers, keep_powered=has_core)

    def can_unlock(self) -> bool:
        return pyocd_port.can_unlock(self._session)

    @_explained
    def unlock(self) -> None:
        pyocd_port.unlock(self._session)

    def close(self) -> None:
        if session := self._session:
            self._session = None
            if self._is_garbled:
                return  # tidying up would write back the garbage that it had read
            with contextlib.suppress(Exception):
                if self._comparators:
                    self._comparators.arm(Traps())
                session.board.uninit()
                if self._bus:
                    switch_debug_off(session.target)
            with contextlib.suppress(Exception):
                session.close()

    def _dhcsr(self, value: int | None = None) -> int:
        dhcsr = core_state.believed(self._bus.read32(reg.DHCSR) if value is None else value)
        self._was_reset |= bool(dhcsr & reg.S_RESET_ST)
        return dhcsr

    def _read_words(self, addresses: Sequence[int]) -> list[int]:
        pending = [self._bus.read32(address, now=False) for address in addresses]
        return [result() for result in pending]

    def _has_sampler(self) -> bool:
        try:
            self._bus.read32(reg.DWT_PCSR)
        except exceptions.TransferFaultError:
            return False
        return True

    @_explained
    def status(self) -> CoreStatus:
        sampler = [reg.DWT_PCSR] if self._can_sample else []
        dhcsr, dfsr, *samples = self._read_words([reg.DHCSR, reg.DFSR, *sampler])
        if self._dhcsr(dhcsr) & reg.S_RESET_ST:
            # The first read tells of the past, and the second of the present.
            dhcsr, dfsr = self._read_words([reg.DHCSR, reg.DFSR])
            self._dhcsr(dhcsr)
        was_reset, self._was_reset = self._was_reset, False
        sampled_pc = next(
            (sample & ~1 for sample in samples if sample not in core_state.NO_SAMPLE), None
        )
        run, stopped_by = core_state.run_state(dhcsr), core_state.stopped_by(dfsr)
        if run == "halted" and stopped_by == "watchpoint" and self._comparators:
            self._matched = self._matched or self._comparators.matched()
        return CoreStatus(run, was_reset, sampled_pc, stopped_by, self._matched)

    @_explained
    def read(self, address: int, length: int) -> bytes:
        try:
            return bytes(self._bus.read_memory_block8(address, length))
        except exceptions.TransferFaultError:
            self._dhcsr()  # raises if it is the link that fails, and not this address
            if is_device(address):
                raise Unreadable(address) from None
        if length <= 4:
            return self.read_units(address, length, 1)
        # Halving finds the first bad address, and gets past a fault that does not come again.
        half = (length // 2 + 3) & ~3
        return self.read(address, half) + self.read(address + half, length - half)

    @_explained
    def read_units(self, address: int, length: int, width: int) -> bytes:
        data = bytearray()
        for unit in range(address, address + length, width):
            try:
                data += self._bus.read_memory(unit, width * 8).to_bytes(width, "little")
            except exceptions.TransferFaultError:
                self._dhcsr()
                raise self._unreadable(unit) from None
        return bytes(data)

    def _unreadable(self, address: int) -> Unreadable:
        flash = [each for each in self._memory_map.of_kind("flash") if each.erased_is_readable]
        try:
            if any(address in each.span for each in flash):
                self._bus.read32(flash[0].span.start)
        except exceptions.TransferFaultError:
            error = Unreadable(address, "the chip has read protection on")
            error.next_step = "Unlocking erases all flash: ask your user to run `firmhand unlock`."
            return error
        return Unreadable(address)

    @_explained
    def write(self, address: int, data: bytes, width: int | None = None) -> None:
        try:
            if width is None:
                self._bus.write_memory_block8(address, data)
            else:
                for offset in range(0, len(data), width):
                    value = int.from_bytes(data[offset : offset + width], "little")
                    self._bus.write_memory(address + offset, value, width * 8)
            self._session.target.flush()
        except exceptions.TransferFaultError:
            self._dhcsr()
            raise unwritable(address, len(data)) from None

    @_explained
    def read_then_write(self, reads: Sequence[int], writes: Sequence[tuple[int, int]]) -> list[int]:
        try:
            pending = [self._bus.read32(address, now=False) for address in reads]
            for address, word in writes:
                self._bus.write32(address, word)
            self._session.target.flush()
            return [result() for result in pending]
        except exceptions.TransferFaultError:
            self._dhcsr()
            raise Unreadable(reads[0] if reads else writes[0][0]) from None

    @_explained
    def exchange(self, reads: Sequence[Span], writes: Sequence[tuple[int, int]]) -> list[bytes]:
        try:
            return pyocd_batch.exchange(self._bus, reads, writes)
        except exceptions.TransferFaultError:
            self._dhcsr()
            raise Unreadable(reads[0].start) from None

    @_explained
    def start_swo(self, baud: int) -> bool:
        return pyocd_swo.start(self._session.probe, baud)

    @_explained
    def read_swo(self) -> SwoData:
        return pyocd_swo.read(self._session.probe)

    @_explained
    def stop_swo(self) -> None:
        self._session.probe.swo_stop()

    @_explained
    def read_registers(self, names: Sequence[str]) -> dict[str, int]:
        pending = {}
        for number in dict.fromkeys(reg.REGISTER_NUMBERS[name] for name in names):
            self._bus.write32(reg.DCRSR, number)
            pending[number] = (
                self._bus.read32(reg.DHCSR, now=False),
                self._bus.read32(reg.DCRDR, now=False),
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

    @_explained
    def write_register(self, name: str, value: int) -> None:
        if name in reg.PACKED_SHIFTS:
            packed = {**self.read_registers(list(reg.PACKED_SHIFTS)), name: value & 0xFF}
            value = sum(packed[each] << shift for each, shift in reg.PACKED_SHIFTS.items())
        self._bus.write32(reg.DCRDR, value)
        self._bus.write32(reg.DCRSR, reg.REGISTER_NUMBERS[name] | reg.DCRSR_WRITE)
        self._check_transfer(self._bus.read32(reg.DHCSR))

    def _check_transfer(self, dhcsr: int) -> None:
        if ~self._dhcsr(dhcsr) & (reg.S_HALT | reg.S_REGRDY):
            raise core_state.left_halt()

    @_explained
    def halt(self) -> None:
        if (dhcsr := self._dhcsr()) & reg.S_HALT:
            return
        self._dhcsr_before_halt = dhcsr
        self._bus.write32(reg.DHCSR, reg.DHCSR_KEY | reg.C_DEBUGEN | reg.C_HALT)
        self._await_halt()

    def _await_halt(self) -> None:
        deadline = time.monotonic() + _HALT_TIMEOUT_S
        while not self._dhcsr() & reg.S_HALT:
            if time.monotonic() > deadline:
                raise core_state.does_not_halt()

    @_explained
    def resume(self) -> None:
        self._leave_halt()
        # C_MASKINTS may change only while the core stays halted.
        self._bus.write32(reg.DHCSR, reg.DHCSR_KEY | reg.C_DEBUGEN | reg.C_HALT)
        self._bus.write32(reg.DHCSR, reg.DHCSR_KEY | reg.C_DEBUGEN)
        self._session.target.flush()

    def _leave_halt(self) -> None:
        self._dhcsr_before_halt, self._matched = 0, ()
        self._bus.write32(reg.DFSR, reg.DFSR_ALL)

    @_explained
    def step(self) -> Stepped:
        self._leave_halt()
        masked = reg.DHCSR_KEY | reg.C_DEBUGEN | reg.C_MASKINTS
        self._bus.write32(reg.DHCSR, masked | reg.C_HALT)
        self._bus.write32(reg.DHCSR, masked | reg.C_STEP)
        deadline = time.monotonic() + _STEP_TIMEOUT_S
        while not self._dhcsr() & reg.S_HALT:
            if time.monotonic() > deadline:  # a WFI, waiting for an interrupt that is held off
                self._bus.write32(reg.DHCSR, masked | reg.C_HALT)
                self._await_halt()
        self._bus.write32(reg.DHCSR, reg.DHCSR_KEY | reg.C_DEBUGEN | reg.C_HALT)
        dfsr = self._bus.read32(reg.DFSR, now=False)
        now = self.read_registers(["pc", "sp", "xpsr"])
        return Stepped(
            now["pc"],
            now["sp"],
            now["xpsr"] & core_state.EXCEPTION_NUMBER,
            core_state.stopped_by(dfsr()),
        )

    def _units(self) -> Comparators:
        if self._comparators is None:
            architecture = self._cores.chosen.architecture.name
            is_armv8m = architecture.startswith("ARMv8")
            self._comparators = Comparators(self._bus, self._dhcsr, is_armv8m=is_armv8m)
            if not self._dhcsr() & reg.S_HALT:
                self._bus.write32(reg.DFSR, reg.DFSR_ALL)  # an earlier debugger's
        return self._comparators

    @_explained
    def trap_limits(self) -> TrapLimits:
        return self._units().limits

    @_explained
    def set_traps(self, traps: Traps) -> None:
        self._units().arm(traps)
        self._session.target.flush()

    @_explained
    def reset_and_halt(self, method: ResetMethod) -> None:
        if self._comparators:
            self._comparators.forget()
        self._session.delegate.catch_up()
        if method == "hardware":
            self._reset_by_wire()
        else:
            self._cores.reset_and_halt()
        try:
            self._await_halt()
        finally:
            self._cores.end_reset()
        self._was_reset, self._dhcsr_before_halt = False, 0

    def _reset_by_wire(self) -> None:
        """A reset wire that leads nowhere fails silently, so look for the catch that it causes."""
        self.halt()
        self._bus.write32(reg.DFSR, reg.DFSR_ALL)
        self._cores.reset_and_halt(Target.ResetType.HARDWARE)
        if not self._bus.read32(reg.DFSR) & reg.DFSR_VCATCH:
            raise core_state.reset_line_is_dead()

    @_explained
    def program(self, sectors: Sequence[Segment], progress: Progress) -> None:
        with self._cores.flashing(sectors), pyocd_flash.watching_for_resets(self._session):
            try:
                pyocd_flash.program(self._session, sectors, progress)
            except (exceptions.CoreRegisterAccessError, exceptions.FlashFailure):
                self._dhcsr()  # raises if it is the link that fails, and not the core
                raise
