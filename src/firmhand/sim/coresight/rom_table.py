"""The ROM table and identification registers by which a debugger finds the components."""

from firmhand.sim.architecture import SYSTEM_CONTROL_SPACE, WORD_MASK
from firmhand.sim.boards import Board

ROM_TABLE_BASE = 0xE00F_F000
ITM_BASE = 0xE000_0000
TPIU_BASE = 0xE004_0000
DWT_BASE = 0xE000_1000
FPB_BASE = 0xE000_2000
COMPONENT_BYTES = 0x1000
ENTRY_PRESENT = 0b11

_CLASS_ROM_TABLE, _CLASS_CORESIGHT, _CLASS_GENERIC = 0x1, 0x9, 0xE
_DEVARCH, _DEVTYPE, _PIDR4, _PIDR0, _CIDR0 = 0xFBC, 0xFCC, 0xFD0, 0xFE0, 0xFF0
_ITM_PART, _TPIU_PART, _TPIU_DEVTYPE = 0x001, 0x923, 0x11
_DEVID, _TPIU_MODES = 0xFC8, 0xCA0
_DESIGNED_BY_ARM = 0x000B_B000
_ARM_CONTINUATION_CODE = 4


def identification_words(board: Board) -> dict[int, int]:
    """The constant words, by address."""
    core = board.core
    words = _identity(ROM_TABLE_BASE, core.rom_table_part, _CLASS_ROM_TABLE)
    words[ROM_TABLE_BASE + _DEVTYPE] = 1  # here MEMTYPE: system memory shares the bus
    components = (
        (SYSTEM_CONTROL_SPACE.start, core.scs_part, 0x4770_2A04),
        (DWT_BASE, core.dwt_part, 0x4770_1A02),
        (FPB_BASE, core.fpb_part, 0x4770_1A03),
    )
    for index, (base, part, v8_devarch) in enumerate(components):
        words[ROM_TABLE_BASE + 4 * index] = (base - ROM_TABLE_BASE) & WORD_MASK | ENTRY_PRESENT
        if core.architecture >= 8:
            words |= _identity(base, part, _CLASS_CORESIGHT) | {base + _DEVARCH: v8_devarch}
        else:
            words |= _identity(base, part, _CLASS_GENERIC)
    if board.has_swo:
        for index, base in enumerate((ITM_BASE, TPIU_BASE), len(components)):
            words[ROM_TABLE_BASE + 4 * index] = (base - ROM_TABLE_BASE) & WORD_MASK | ENTRY_PRESENT
        words |= _identity(ITM_BASE, _ITM_PART, _CLASS_GENERIC)
        words |= _identity(TPIU_BASE, _TPIU_PART, _CLASS_CORESIGHT)
        words |= {TPIU_BASE + _DEVTYPE: _TPIU_DEVTYPE, TPIU_BASE + _DEVID: _TPIU_MODES}
    return words


def _identity(base: int, part: int, component_class: int) -> dict[int, int]:
    words = dict.fromkeys(range(base + _DEVARCH, base + COMPONENT_BYTES, 4), 0)
    words[base + _PIDR4] = _ARM_CONTINUATION_CODE
    identifiers = {_PIDR0: _DESIGNED_BY_ARM | part, _CIDR0: 0xB105_000D | component_class << 12}
    for first, identifier in identifiers.items():
        for index, byte in enumerate(identifier.to_bytes(4, "little")):
            words[base + first + 4 * index] = byte
    return words
