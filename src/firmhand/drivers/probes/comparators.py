"""The breakpoint and watchpoint units and vector catch: ARMv7-M C1.8 and C1.11, ARMv8-M B13."""

from collections.abc import Callable
from typing import Any

from firmhand.drivers.probes import debug_registers as reg
from firmhand.model.memory import ADDRESS_SPACE, Span
from firmhand.model.traps import TrapLimits, Traps, Watch

_FP_KEY, _FP_ENABLE = 0b10, 0b01
_CODE_REGION = Span(0, 0x2000_0000)  # all that the first revision can break in
_LOWER_HALFWORD, _UPPER_HALFWORD = 1 << 30, 2 << 30
_MASK, _FUNCTION = 0x4, 0x8
_MATCHED = 1 << 24
_LARGEST_MASK = 0x1F
_V7_FUNCTIONS = {"read": 0x5, "write": 0x6, "access": 0x7}
_V8_FUNCTIONS = {"read": 0x16, "write": 0x15, "access": 0x14}
_V8_SIZE_SHIFT = 10


def limits_of(fp_ctrl: int, watches: int, watch_bytes: int) -> TrapLimits:
    breakpoints = (fp_ctrl >> 8 & 0x70) | (fp_ctrl >> 4 & 0xF)
    breakable = Span(0, ADDRESS_SPACE) if fp_ctrl >> 28 else _CODE_REGION
    return TrapLimits(breakpoints, breakable, watches, watch_bytes)


def catches_of(traps: Traps) -> int:
    """As bits of DEMCR."""
    return reg.VC_FAULTS * traps.faults | reg.VC_CORERESET * traps.reset


class Comparators:
    def __init__(self, bus: Any, check_link: Callable[[], object], *, is_armv8m: bool) -> None:
        self._bus, self._check_link = bus, check_link
        self._is_armv8m = is_armv8m
        self._armed: Traps | None = None  # None while unknown
        self._change_demcr(0, reg.TRCENA)
        fp_ctrl, watches = bus.read32(reg.FP_CTRL), bus.read32(reg.DWT_CTRL) >> 28
        self._is_first_revision = fp_ctrl >> 28 == 0
        watch_bytes = 4 if is_armv8m or not watches else self._largest_mask()
        self.limits = limits_of(fp_ctrl, watches, watch_bytes)

    def _change_demcr(self, clear: int, add: int) -> None:
        old = self._bus.read32(reg.DEMCR)
        self._check_link()  # or garbage would be written back
        if (new := old & ~clear | add) != old:
            self._bus.write32(reg.DEMCR, new)

    def set_catches(self, traps: Traps) -> None:
        self._change_demcr(reg.VECTOR_CATCHES, catches_of(traps))

    def _largest_mask(self) -> int:
        self._bus.write32(reg.DWT_COMP0 + _FUNCTION, 0)
        self._bus.write32(reg.DWT_COMP0 + _MASK, _LARGEST_MASK)
        return 1 << int(self._bus.read32(reg.DWT_COMP0 + _MASK))

    def arm(self, traps: Traps) -> None:
        before, self._armed = self._armed, None
        if before is None or before.breakpoints != traps.breakpoints:
            self._set_breakpoints(traps.breakpoints)
        if before is None or before.watches != traps.watches:
            self._set_watches(traps.watches)
        if before is None or (before.faults, before.reset) != (traps.faults, traps.reset):
            self.set_catches(traps)
        self._armed = traps

    def forget(self) -> None:
        """pyOCD's own resets use the comparators of some chips."""
        self._armed = None

    def matched(self) -> tuple[Watch, ...]:
        """Reading clears the marks."""
        return tuple(
            watch
            for number, watch in enumerate(self._armed.watches if self._armed else ())
            if self._bus.read32(reg.DWT_COMP0 + number * reg.DWT_COMPARATOR_BYTES + _FUNCTION)
            & _MATCHED
        )

    def _set_breakpoints(self, addresses: tuple[int, ...]) -> None:
        values = [self._comparator_for(address) for address in addresses]
        for number in range(self.limits.breakpoints):
            self._bus.write32(
                reg.FP_COMP0 + 4 * number, values[number] if number < len(values) else 0
            )
        self._bus.write32(reg.FP_CTRL, _FP_KEY | (_FP_ENABLE if addresses else 0))

    def _comparator_for(self, address: int) -> int:
        if self._is_first_revision:
            return address & ~3 | (_UPPER_HALFWORD if address & 2 else _LOWER_HALFWORD) | 1
        return address | 1

    def _set_watches(self, watches: tuple[Watch, ...]) -> None:
        for number in range(self.limits.watches):
            base = reg.DWT_COMP0 + number * reg.DWT_COMPARATOR_BYTES
            self._bus.write32(base + _FUNCTION, 0)
            if number < len(watches):
                watch = watches[number]
                bits = watch.span.length.bit_length() - 1
                self._bus.write32(base, watch.span.start)
                self._bus.read32(base + _FUNCTION)  # drops a mark left by its last user
                if self._is_armv8m:
                    function = _V8_FUNCTIONS[watch.access] | bits << _V8_SIZE_SHIFT
                else:
                    self._bus.write32(base + _MASK, bits)
                    function = _V7_FUNCTIONS[watch.access]
                self._bus.write32(base + _FUNCTION, function)
