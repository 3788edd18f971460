"""The debugger's way onto the bus, where everything that it does is recorded."""

from firmhand.sim.activity import Action, Activity
from firmhand.sim.architecture import AIRCR, AIRCR_KEY, AIRCR_SYSRESETREQ, AIRCR_VECTRESET
from firmhand.sim.coresight import core_debug
from firmhand.sim.coresight.core_debug import C_DEBUGEN, C_HALT, C_STEP
from firmhand.sim.machine import Machine


class DebugBus:
    def __init__(self, machine: Machine, activity: Activity) -> None:
        self._machine = machine
        self._activity = activity

    def read(self, address: int, size: int) -> int:
        """The data in its byte lanes, as on the AHB."""
        self._activity.record(Action("read", address, size))
        if self._machine.debug.claims(address):
            return self._machine.debug.read(address & ~3)
        return self._machine.read(address, size) << 8 * (address % 4)

    def write(self, address: int, size: int, lanes: int) -> None:
        shift = 8 * (address % 4)
        value = lanes >> shift & (1 << 8 * size) - 1
        self._activity.record(Action("write", address, size, value))
        machine = self._machine
        is_aircr = address == AIRCR and value >> 16 == AIRCR_KEY
        if is_aircr and value & AIRCR_SYSRESETREQ:
            self._activity.record(Action("system_reset"))
            machine.reset()
        elif is_aircr and value & AIRCR_VECTRESET and machine.board.core.architecture == 7:
            self._activity.record(Action("core_reset"))
            machine.reset(core_only=True)
        elif machine.debug.claims(address):
            self._record_effect(address, value)
            machine.debug.write(address & ~3, value << shift)
        else:
            machine.write(address, size, value)

    def _record_effect(self, address: int, value: int) -> None:
        if address == core_debug.DCRSR and value & core_debug.DCRSR_WRITE:
            data = self._machine.debug.read(core_debug.DCRDR)
            selector = value & core_debug.DCRSR_SELECTOR
            self._activity.record(Action("write_register", selector, 4, data))
        elif address == core_debug.DHCSR and value >> 16 == core_debug.DHCSR_KEY:
            control = value if value & C_DEBUGEN else 0
            if control & C_HALT and not self._machine.halted:
                self._activity.record(Action("halt"))
            elif self._machine.halted and not control & C_HALT:
                self._activity.record(Action("step" if control & C_STEP else "resume"))
