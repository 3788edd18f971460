"""The target's end of the wires: an SWJ-DP (Arm Debug Interface v5), nRESET and power."""

from enum import IntEnum

from firmhand.sim.activity import Action, Activity
from firmhand.sim.errors import BusError
from firmhand.sim.injection import Injections
from firmhand.sim.machine import Machine
from firmhand.sim.probe.access_port import DATA_REGISTERS, AccessPort
from firmhand.sim.probe.ctrl_ap import CtrlAp, Nrf52Bus
from firmhand.sim.probe.debug_bus import DebugBus

REQUEST_AP, REQUEST_READ, REQUEST_ADDRESS = 1 << 0, 1 << 1, 0xC
ABORT = 0x0
JTAG_IDCODE = 0x3BA0_0477

_IDCODE, _CTRL_STAT, _SELECT = 0x0, 0x4, 0x8
_STKERRCLR = 1 << 2
_STICKYERR = 1 << 5
_CDBGPWRUPREQ = 1 << 28
_REQUESTS = 0x5400_0000  # each is acknowledged in the bit above it
_CTRL_WRITABLE = _REQUESTS | 0xF0D


class Ack(IntEnum):
    OK = 1
    WAIT = 2
    FAULT = 4
    NONE = 7


class DebugPort:
    def __init__(
        self,
        machine: Machine,
        injections: Injections,
        activity: Activity,
        *,
        has_ctrl_ap: bool = False,
    ) -> None:
        self._has_ctrl_ap = has_ctrl_ap
        self._machine = machine
        self._injections = injections
        self._activity = activity
        self.uses_jtag = False
        self.clock_hz = 1_000_000
        self.reset_asserted = False
        self._has_power = self._is_supplied = True
        self._clear_registers()

    @property
    def debug_powered(self) -> bool:
        return bool(self._control & _CDBGPWRUPREQ)

    def set_clock(self, clock_hz: int) -> None:
        self.clock_hz = clock_hz
        self._activity.record(Action("clock", value=clock_hz))

    def set_reset(self, asserted: bool) -> None:
        if asserted and not self.reset_asserted:
            self._activity.record(Action("pin_reset"))
        self.reset_asserted = asserted
        self._follow_reset()

    def set_supply(self, on: bool) -> None:
        self._is_supplied = on
        self.follow_power()

    def dip_power(self) -> None:
        was_supplied = self._is_supplied
        self.set_supply(False)
        self.set_supply(was_supplied)

    def follow_power(self) -> None:
        on = self._is_supplied and not self._injections.unpowered
        losing_power = self._has_power and not on
        if on != self._has_power:
            self._machine.foresee_power(on)
        self._has_power = on
        self._follow_reset()
        if losing_power:
            self._clear_registers()
            self._machine.lose_power()

    def answers(self) -> bool:
        limit_hz = self._injections.max_clock_hz
        kept_from_firmware = self.reset_asserted or self._machine.debug.halted_out_of_reset
        return (
            self._has_power
            and self._stopped_by_sleep() != "port"
            and (limit_hz is None or self.clock_hz <= limit_hz)
            and (kept_from_firmware or not self._injections.only_under_reset)
        )

    def _stopped_by_sleep(self) -> str | None:
        machine = self._machine
        part = self._injections.deep_sleep or ("port" if machine.is_in_deep_sleep() else None)
        is_stopped = part and machine.running and not machine.is_debuggable_in_deep_sleep()
        return part if is_stopped else None

    def transfer(self, request: int, value: int = 0) -> tuple[Ack, int]:
        """One register access. A read's own data is returned: the probe hides posted reads."""
        if not self.answers():
            return Ack.NONE, 0
        if request & REQUEST_AP:
            return self._access_ap(request, value)
        if request & REQUEST_READ:
            return Ack.OK, self._read(request & REQUEST_ADDRESS)
        self._write(request & REQUEST_ADDRESS, value)
        return Ack.OK, 0

    def _clear_registers(self) -> None:
        self._control = self._select = self._last_read = 0
        self._sticky_error = False
        bus = Nrf52Bus if self._has_ctrl_ap else DebugBus
        self._aps: list[AccessPort | CtrlAp] = [
            AccessPort(core.board.core, bus(core, self._activity), self._injections)
            for core in (self._machine, *self._machine.followers)
        ]
        if self._has_ctrl_ap:
            self._aps.append(CtrlAp(self._machine, self._injections))

    def _follow_reset(self) -> None:
        held = self.reset_asserted or not self._has_power
        if held and not self._machine.in_reset:
            self._machine.enter_reset()
        elif not held and self._machine.in_reset:
            self._machine.leave_reset()

    def _read(self, register: int) -> int:
        if register == _IDCODE:
            return JTAG_IDCODE if self.uses_jtag else self._machine.board.core.dp_idcode
        if register == _CTRL_STAT:
            if self._select & 0xF:
                return 0
            acknowledged = (self._control & _REQUESTS) << 1
            return self._control | acknowledged | (_STICKYERR if self._sticky_error else 0)
        return self._last_read

    def _write(self, register: int, value: int) -> None:
        if register == ABORT and value & _STKERRCLR:
            self._sticky_error = False
        elif register == _SELECT:
            self._select = value
        elif register == _CTRL_STAT and not self._select & 0xF:
            if self.uses_jtag and value & _STICKYERR:
                self._sticky_error = False
            if (value ^ self._control) & _CDBGPWRUPREQ:
                self._activity.record(Action("power_up" if value & _CDBGPWRUPREQ else "power_down"))
            self._control = value & _CTRL_WRITABLE

    def _access_ap(self, request: int, value: int) -> tuple[Ack, int]:
        if self._sticky_error:
            return Ack.FAULT, 0
        if self._injections.spend("wait_replies"):
            return Ack.WAIT, 0
        if self._injections.spend("fault_replies") or not self.debug_powered:
            return self._fault()
        if self._select >> 24 >= len(self._aps):
            return Ack.OK, 0
        ap = self._aps[self._select >> 24]
        register = self._select & 0xF0 | request & REQUEST_ADDRESS
        if register in DATA_REGISTERS and self._stopped_by_sleep():
            return self._fault()
        try:
            if request & REQUEST_READ:
                self._last_read = ap.read(register)
            else:
                ap.write(register, value)
        except BusError:
            return self._fault()
        return Ack.OK, self._last_read

    def _fault(self) -> tuple[Ack, int]:
        self._sticky_error = True
        return Ack.FAULT, 0
