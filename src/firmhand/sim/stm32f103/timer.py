"""A general-purpose timer on the internal clock, with its update and compare flags."""

from collections.abc import Callable, Iterator

from firmhand.sim.builtin.bus import Device

_CR1, _DIER, _SR, _EGR, _CCMR1, _CCMR2 = 0x00, 0x0C, 0x10, 0x14, 0x18, 0x1C
_CNT, _PSC, _ARR, _CCR1 = 0x24, 0x28, 0x2C, 0x34
_CEN, _UDIS, _URS, _OPM, _DIR = (1 << bit for bit in range(5))
# DIER, SR and EGR share these bits.
_UPDATE, _EVENTS = 1 << 0, 0x5F
_CHANNELS = range(4)
_MAX_COUNT = 0xFFFF


class GeneralTimer(Device):
    RESET_VALUES = dict.fromkeys(range(0, 0x44, 4), 0) | {_ARR: _MAX_COUNT}

    def __init__(
        self,
        set_interrupt: Callable[[bool], None],
        is_clocked: Callable[[], bool],
        cycles_per_clock: Callable[[], int],
    ) -> None:
        super().__init__()
        self._set_interrupt = set_interrupt
        self._is_clocked = is_clocked
        self._cycles_per_clock = cycles_per_clock
        self._prescaler = self._spare_cycles = 0

    def reset(self) -> None:
        super().reset()
        self._prescaler = self._spare_cycles = 0
        self._raise(0)

    def write(self, offset: int, value: int, lanes: int) -> None:
        if offset == _SR:
            self.words[_SR] &= ~lanes | value
        elif offset == _EGR:
            self.words[_SR] |= value & _EVENTS & ~_UPDATE
            if value & _UPDATE:
                self._spare_cycles = 0
                self._update(is_flagged=not self.words[_CR1] & _URS)
                self._move_to(0)
        else:
            super().write(offset, value & _MAX_COUNT, lanes)
        self._raise(0)

    def elapse(self, cycles: int) -> None:
        if not self._is_counting():
            return
        self._spare_cycles += cycles
        to_update = self._counts_to_update()
        if self._spare_cycles >= to_update * self._cycles_per_count():
            self._count(to_update)
            self._update(is_flagged=True)
            if self.words[_CR1] & _OPM:
                self.words[_CR1] &= ~_CEN
                self._spare_cycles = 0
        self._count(self._spare_cycles // self._cycles_per_count())

    def cycles_to_event(self) -> int | None:
        awaited = self.words[_DIER] & ~self.words[_SR]
        if not awaited or not self._is_counting():
            return None
        counts = [counts for flag, counts in self._counts_to_matches() if flag & awaited]
        if awaited & _UPDATE or counts:  # an update may bring a new prescaler
            counts.append(self._counts_to_update())
            return max(1, min(counts) * self._cycles_per_count() - self._spare_cycles)
        return None

    def _is_counting(self) -> bool:
        return bool(self.words[_CR1] & _CEN and self.words[_ARR]) and self._is_clocked()

    def _cycles_per_count(self) -> int:
        return self._cycles_per_clock() * (self._prescaler + 1)

    def _count(self, counts: int) -> None:
        if not counts:
            return
        self._spare_cycles -= counts * self._cycles_per_count()
        flags = sum(flag for flag, needed in self._counts_to_matches() if needed <= counts)
        past_update = counts - self._counts_to_update()
        if past_update < 0:
            self.words[_CNT] += -counts if self.words[_CR1] & _DIR else counts
        else:
            self._move_to(past_update % (self.words[_ARR] + 1))
        self._raise(flags)

    def _move_to(self, counts_since_update: int) -> None:
        is_down = self.words[_CR1] & _DIR
        self.words[_CNT] = (
            self.words[_ARR] - counts_since_update if is_down else counts_since_update
        )

    def _update(self, *, is_flagged: bool) -> None:
        if not self.words[_CR1] & _UDIS:
            self._prescaler = self.words[_PSC]
            self._raise(_UPDATE if is_flagged else 0)

    def _counts_to_update(self) -> int:
        count, top = self.words[_CNT], self.words[_ARR]
        if self.words[_CR1] & _DIR:
            return count + 1
        return (top if count <= top else _MAX_COUNT) + 1 - count

    def _counts_to_matches(self) -> Iterator[tuple[int, int]]:
        """The flag of each channel that compares, and how far off its next match is."""
        period = self.words[_ARR] + 1
        modes = self.words[_CCMR2] << 16 | self.words[_CCMR1]
        for channel in _CHANNELS:
            compared = self.words[_CCR1 + 4 * channel]
            if not modes >> 8 * channel & 0b11 and compared < period:
                ahead = (compared - self.words[_CNT]) * (-1 if self.words[_CR1] & _DIR else 1)
                yield 2 << channel, ahead % period or period

    def _raise(self, flags: int) -> None:
        self.words[_SR] |= flags
        self._set_interrupt(bool(self.words[_SR] & self.words[_DIER] & _EVENTS))
