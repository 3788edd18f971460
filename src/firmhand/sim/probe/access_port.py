"""An AHB-AP (Arm Debug Interface v5, the MEM-AP)."""

from firmhand.sim.boards import CoreDesign
from firmhand.sim.coresight.rom_table import ENTRY_PRESENT, ROM_TABLE_BASE
from firmhand.sim.errors import BusError
from firmhand.sim.injection import Injections
from firmhand.sim.probe.debug_bus import DebugBus

_CSW, _TAR, _DRW, _BASE, _IDR = 0x00, 0x04, 0x0C, 0xF8, 0xFC
_BANKED_DATA = range(0x10, 0x20)
DATA_REGISTERS = (_DRW, *_BANKED_DATA)
_CSW_RESET = 0x2300_0002
_CSW_WRITABLE = 0x6F00_0013
_CSW_SIZE, _CSW_INCREMENT, _CSW_DEVICE_ENABLED, _CSW_SECURE_ENABLED = 0x3, 1 << 4, 1 << 6, 1 << 23
_WORD_BYTES = 4


class AccessPort:
    def __init__(self, core: CoreDesign, bus: DebugBus, injections: Injections) -> None:
        self._core = core
        self._bus = bus
        self._injections = injections
        self._csw = _CSW_RESET
        self._tar = 0

    def read(self, register: int) -> int:
        if register in DATA_REGISTERS:
            return self._bus.read(*self._next_access(register))
        enabled = _CSW_DEVICE_ENABLED | (_CSW_SECURE_ENABLED if self._core.architecture >= 8 else 0)
        return {
            _CSW: self._csw | (0 if self._injections.locked else enabled),
            _TAR: self._tar,
            _BASE: ROM_TABLE_BASE | ENTRY_PRESENT,
            _IDR: self._core.ap_idr,
        }.get(register, 0)

    def write(self, register: int, value: int) -> None:
        if register in DATA_REGISTERS:
            self._bus.write(*self._next_access(register), value)
        elif register == _CSW:
            self._csw = value & _CSW_WRITABLE
        elif register == _TAR:
            self._tar = value

    def _next_access(self, register: int) -> tuple[int, int]:
        """Its address and size."""
        if self._injections.locked:
            raise BusError(self._tar)
        if register in _BANKED_DATA:
            return self._tar & ~0xF | register & 0xC, _WORD_BYTES
        size = min(1 << (self._csw & _CSW_SIZE), _WORD_BYTES)
        address = self._tar & -size
        if self._csw & _CSW_INCREMENT:
            wrap = self._core.tar_wrap_bytes
            self._tar = self._tar & -wrap | (self._tar + size) % wrap
        return address, size
