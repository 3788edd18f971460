"""Set up a chip's ITM and TPIU for SWO, and put them back as they were.

The registers are those of the ARMv7-M Architecture Reference Manual, C1.7 and C1.10.
"""

from pathlib import Path
from typing import NamedTuple

from firmhand.bench.mcu.mcu import Mcu
from firmhand.config.paths import file_name_for
from firmhand.config.records import Record
from firmhand.model.target import read_word

_PRESCALER = (1 << 13) - 1
_DEMCR, _TRCENA = 0xE000_EDFC, 1 << 24
_ITM_LAR, _UNLOCK = 0xE000_0FB0, 0xC5AC_CE55
_TPIU_ACPR = 0xE004_0010
_ALL = 0xFFFF_FFFF


class _Field(NamedTuple):
    address: int
    mask: int
    value: int


_UART_FORMAT = _Field(0xE004_00F0, 0b11, 0b10)
_NO_FORMATTER = _Field(0xE004_0304, 0b10, 0)
_UNPRIVILEGED_TOO = _Field(0xE000_0E40, 0xF, 0)
_EVERY_PORT = _Field(0xE000_0E00, _ALL, _ALL)
_BUS_ID = _Field(0xE000_0E80, 1 << 16, 1 << 16)  # any but 0
_ITM_ON = _Field(0xE000_0E80, 1, 1)
# DBGMCU_CR's bits that give the pin to the trace port, in asynchronous mode.
_PINS = {
    (
        *("stm32f1", "stm32f2", "stm32f3", "stm32f4", "stm32f7", "stm32l1", "stm32l4"),
        *("stm32g4", "stm32wb", "gd32f1", "apm32f1"),
    ): _Field(0xE004_2004, 0xE0, 0x20),
    ("stm32l5", "stm32u5"): _Field(0xE004_4004, 0xF0, 0x30),
}


class _Before(Record):
    fields: tuple[_Field, ...] = ()


def set_up(mcu: Mcu, divisor: int) -> None:
    prescaler = _Field(_TPIU_ACPR, _PRESCALER, divisor - 1)
    fields = [prescaler, _UNPRIVILEGED_TOO, _EVERY_PORT, _BUS_ID, *_essentials(mcu)]
    # TRCENA is never undone: firmware that times its delays by the cycle counter would hang.
    _write(mcu, _Field(_DEMCR, _TRCENA, _TRCENA))
    mcu.probe.read_then_write([], [(_ITM_LAR, _UNLOCK)])
    if not (path := _path(mcu)).exists():
        _Before(fields=tuple(_read(mcu, fields))).save(path)
    for field in fields:
        _write(mcu, field)


def is_set_up(mcu: Mcu) -> bool:
    return _read(mcu, essentials := _essentials(mcu)) == essentials


def divisor(mcu: Mcu) -> int:
    return (read_word(mcu.probe, _TPIU_ACPR) & _PRESCALER) + 1


def undo(mcu: Mcu) -> None:
    if (path := _path(mcu)).exists():
        for field in reversed(_Before.load_or_empty(path).fields):
            _write(mcu, field)
        path.unlink()


def _essentials(mcu: Mcu) -> list[_Field]:
    pins = [field for chips, field in _PINS.items() if mcu.chip.lower().startswith(chips)]
    return [*pins, _UART_FORMAT, _NO_FORMATTER, _ITM_ON]


def _path(mcu: Mcu) -> Path:
    return mcu.runtime / f"undo-trace-{file_name_for(mcu.connection.probe.id)[:8]}.json"


def _read(mcu: Mcu, fields: list[_Field]) -> list[_Field]:
    words = mcu.probe.read_then_write([field.address for field in fields], [])
    return [each._replace(value=word & each.mask) for each, word in zip(fields, words, strict=True)]


def _write(mcu: Mcu, field: _Field) -> None:
    old = read_word(mcu.probe, field.address)
    if (new := old & ~field.mask | field.value) != old:
        mcu.probe.read_then_write([], [(field.address, new)])
