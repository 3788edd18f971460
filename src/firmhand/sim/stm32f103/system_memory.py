"""What ST programs at the factory: the flash size, the unique id and the option bytes."""

from firmhand.sim.builtin.bus import Device
from firmhand.sim.errors import BusError
from firmhand.sim.injection import Injections

BASE = 0x1FFF_F000
LENGTH = 0xC00

_FLASH_SIZE, _UNIQUE_ID, _OPTION_BYTES, _END = 0x7E0, 0x7E8, 0x800, 0x810
_BLANK = 0xFFFF_FFFF
_READ_PROTECTION_OFF = 0xFFFF_5AA5


class SystemMemory(Device):
    """The boot loader's place reads as blank."""

    def __init__(self, flash_bytes: int, injections: Injections) -> None:
        super().__init__()
        self._injections = injections
        self._content = {
            _FLASH_SIZE: 0xFFFF_0000 | flash_bytes // 1024,
            _UNIQUE_ID: 0x0670_FF48,
            _UNIQUE_ID + 4: 0x4D49_5354,
            _UNIQUE_ID + 8: 0x8719_2345,
        }

    def read(self, offset: int) -> int:
        if offset >= _END:
            raise BusError(BASE + offset)
        if offset == _OPTION_BYTES and not self._injections.read_protected:
            return _READ_PROTECTION_OFF
        return self._content.get(offset, _BLANK)

    def write(self, offset: int, value: int, lanes: int) -> None:
        raise BusError(BASE + offset)
