"""Keep a chip's watchdogs from resetting it while its core is halted."""

import contextlib
from dataclasses import dataclass

from firmhand.bench.mcu.leftovers import Leftovers
from firmhand.model.errors import Unreadable
from firmhand.model.probe import Core
from firmhand.model.target import read_word


@dataclass(frozen=True)
class Bits:
    address: int
    mask: int


@dataclass(frozen=True)
class Family:
    """Debug freeze bits, from the DBGMCU chapter of each family's reference manual."""

    prefixes: tuple[str, ...]
    watchdogs: tuple[Bits, ...]
    timers: tuple[Bits, ...]
    clock: Bits | None = None  # the small families must clock DBGMCU before it takes a write


def _small_family(prefixes: tuple[str, ...], clock: Bits) -> Family:
    timers = (Bits(0x40015808, 0x1FF), Bits(0x4001580C, 0x7FFFF))
    return Family(prefixes, (Bits(0x40015808, 0x1800),), timers, clock)


_FAMILIES = (
    Family(
        ("stm32f1", "gd32f1", "apm32f1"),
        (Bits(0xE0042004, 0x300),),
        (Bits(0xE0042004, 0x7E1E3C00),),
    ),
    Family(
        ("stm32f2", "stm32f3", "stm32f4", "stm32f7", "stm32l1", "stm32l4", "stm32g4"),
        (Bits(0xE0042008, 0x1800),),
        (Bits(0xE0042008, 0x1FF), Bits(0xE004200C, 0x17FFFF)),
    ),
    Family(
        ("stm32l5", "stm32u5"),
        (Bits(0xE0044008, 0x1800),),
        (Bits(0xE0044008, 0x3F), Bits(0xE0044010, 0x72800)),
    ),
    Family(
        ("stm32wb", "stm32wl"),
        (Bits(0xE004203C, 0x1800),),
        (Bits(0xE004203C, 0x1), Bits(0xE004204C, 0x60800)),
    ),
    Family(
        ("stm32h72", "stm32h73", "stm32h74", "stm32h75", "stm32h7a", "stm32h7b"),
        (Bits(0x5C001034, 1 << 6), Bits(0x5C001054, 1 << 18)),
        (Bits(0x5C00103C, 0x1FF), Bits(0x5C00104C, 0x70003)),
    ),
    _small_family(("stm32f0",), Bits(0x40021018, 1 << 22)),
    _small_family(("stm32l0",), Bits(0x40021034, 1 << 22)),
    _small_family(("stm32g0", "stm32c0", "py32f0"), Bits(0x4002103C, 1 << 27)),
)
_NRF_WDT_RUNSTATUS = 0x40010400
_NRF_WDT_CONFIG = 0x4001050C
_NRF_RUNS_IN_HALT = 1 << 3
_UNKNOWN = (
    "firmhand does not know this chip's debug freeze: a watchdog may reset it while it is halted, "
    "and timers may keep running"
)


class WatchdogFreeze:
    def __init__(self, chip: str, leftovers: Leftovers) -> None:
        self._chip = chip.lower()
        self._family = next((f for f in _FAMILIES if self._chip.startswith(f.prefixes)), None)
        self._leftovers = leftovers

    def apply(self, core: Core) -> str:
        """Returns what keeps going while the core does not."""
        with contextlib.suppress(Unreadable):
            if self._chip.startswith(("nrf51", "nrf52")):
                return f"{_nordic_watchdog(core)}; timers, PWM and the radio keep running"
            if self._family:
                return self._freeze(core, self._family)
        return _UNKNOWN

    def _freeze(self, core: Core, family: Family) -> str:
        for bits in filter(None, (family.clock, *family.watchdogs)):
            value = read_word(core, bits.address)
            if missing := bits.mask & ~value:
                ours = dict(self._leftovers.changes.frozen)
                ours[bits.address] = ours.get(bits.address, 0) | missing
                self._leftovers.note(frozen=tuple(ours.items()))
                core.write(bits.address, (value | missing).to_bytes(4, "little"))
                if read_word(core, bits.address) & missing != missing:
                    return "the watchdogs could not be frozen, and may reset the chip"
        if any(read_word(core, bits.address) & bits.mask for bits in family.timers):
            return "watchdogs are frozen; timers keep running, except those frozen in DBGMCU"
        return "watchdogs are frozen; timers and their PWM outputs keep running"

    def undo(self, core: Core) -> None:
        """Clear only the bits that we set."""
        for address, mask in reversed(self._leftovers.changes.frozen):
            with contextlib.suppress(Unreadable):  # by now it may be another kind of chip
                core.write(address, (read_word(core, address) & ~mask).to_bytes(4, "little"))
        self._leftovers.note(frozen=())


def _nordic_watchdog(core: Core) -> str:
    if not read_word(core, _NRF_WDT_RUNSTATUS) & 1:
        return "the watchdog is off"
    if read_word(core, _NRF_WDT_CONFIG) & _NRF_RUNS_IN_HALT:
        return (
            "the firmware has locked its watchdog to run during a halt, so it will reset the chip"
        )
    return "the watchdog is frozen"
