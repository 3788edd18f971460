"""The private peripheral bus: the core's own registers."""

from firmhand.sim.architecture import PRIVATE_BUS, SYSTEM_CONTROL_SPACE
from firmhand.sim.builtin.bus import Device
from firmhand.sim.builtin.nvic import Nvic
from firmhand.sim.builtin.system_control import SystemControl
from firmhand.sim.builtin.systick import SysTick
from firmhand.sim.coresight.core_debug import DCRSR, DHCSR
from firmhand.sim.coresight.trace import STIMULUS_PORTS
from firmhand.sim.machine import Machine


class PrivateBus(Device):
    """What is not modelled, such as the ETM, reads as zero: switched off."""

    def __init__(self, machine: Machine, nvic: Nvic, systick: SysTick, scb: SystemControl) -> None:
        super().__init__()
        self._machine = machine
        self._nvic = nvic
        self._systick = systick
        self._scb = scb

    def reset(self) -> None:
        for device in (self._nvic, self._systick, self._scb):
            device.reset()

    def read(self, offset: int) -> int:
        if part := self._part(offset):
            return part[0].read(part[1])
        return self._machine.debug.read_as_firmware(PRIVATE_BUS.start + offset)

    def peek(self, offset: int) -> int:
        part = self._part(offset)
        return part[0].peek(part[1]) if part else self.read(offset)

    def write(self, offset: int, value: int, lanes: int) -> None:
        address = PRIVATE_BUS.start + offset
        if part := self._part(offset):
            part[0].write(part[1], value, lanes)
        elif address in STIMULUS_PORTS:
            self._machine.debug.trace.stimulate(address, value, lanes.bit_count() // 8)
        elif address not in (DHCSR, DCRSR):
            self._machine.debug.write(address, value)

    def _part(self, offset: int) -> tuple[Device, int] | None:
        address = PRIVATE_BUS.start + offset
        if address not in SYSTEM_CONTROL_SPACE or self._machine.debug.claims(address):
            return None
        offset = address - SYSTEM_CONTROL_SPACE.start
        if offset in SysTick.REGISTERS:
            return self._systick, offset
        return self._nvic if offset in Nvic.REGISTERS else self._scb, offset
