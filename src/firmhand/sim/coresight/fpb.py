"""The breakpoint unit: version 2 on ARMv8-M, else version 1, which only reaches the code region."""

from firmhand.sim.boards import CoreDesign

_CTRL, _FIRST_COMPARATOR = 0x0, 0x8
_ENABLE, _KEY = 1 << 0, 1 << 1
_V1_ADDRESS = 0x1FFF_FFFC
_V1_LOWER_HALFWORD, _V1_UPPER_HALFWORD = 1 << 30, 1 << 31


class Fpb:
    def __init__(self, core: CoreDesign) -> None:
        self._is_version_2 = core.architecture >= 8
        self._enabled = False
        self._comparators = {_FIRST_COMPARATOR + 4 * n: 0 for n in range(core.breakpoints)}

    def read(self, offset: int) -> int:
        if offset == _CTRL:
            return self._is_version_2 << 28 | len(self._comparators) << 4 | self._enabled
        return self._comparators.get(offset, 0)

    def write(self, offset: int, value: int) -> None:
        if offset == _CTRL and value & _KEY:
            self._enabled = bool(value & _ENABLE)
        elif offset in self._comparators:
            self._comparators[offset] = value

    def addresses(self) -> frozenset[int]:
        in_use = [word for word in self._comparators.values() if self._enabled and word & _ENABLE]
        if self._is_version_2:
            return frozenset(word & ~_ENABLE for word in in_use)
        return frozenset(
            (word & _V1_ADDRESS) + distance
            for word in in_use
            for half, distance in ((_V1_LOWER_HALFWORD, 0), (_V1_UPPER_HALFWORD, 2))
            if word & half
        )
