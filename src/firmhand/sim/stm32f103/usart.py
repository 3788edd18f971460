"""A USART. Bytes take no time, and input waits for the firmware, though not for ever."""

from collections import deque
from collections.abc import Callable

from firmhand.sim.builtin.bus import Device
from firmhand.sim.builtin.clock import Clock

MAX_WAITING_BYTES = 64 * 1024
OVERRUN_AFTER_S = 0.25

_SR, _DR, _CR1 = 0x00, 0x04, 0x0C
# CR1 enables each flag's interrupt with the same bit.
_IDLE, _RXNE, _TC, _TXE = 1 << 4, 1 << 5, 1 << 6, 1 << 7
_ORE = 1 << 3
_INTERRUPTS = _IDLE | _RXNE | _TC | _TXE
_RE, _TE, _UE = 1 << 2, 1 << 3, 1 << 13


class Usart(Device):
    RESET_VALUES = dict.fromkeys((_DR, _CR1), 0) | {_SR: _TC | _TXE}

    def __init__(
        self,
        transmit: Callable[[bytes], None],
        set_interrupt: Callable[[bool], None],
        clock: Clock,
    ) -> None:
        super().__init__()
        self._transmit = transmit
        self._set_interrupt = set_interrupt
        self._clock = clock
        self._received_at_cycle = 0
        self._overrun_was_seen = False
        self.waiting: deque[int] = deque(maxlen=MAX_WAITING_BYTES)
        """Received bytes. Any thread may add to them."""

    def reset(self) -> None:
        super().reset()
        self.update()

    def peek(self, offset: int) -> int:
        return super().read(offset)

    def read(self, offset: int) -> int:
        value = self.peek(offset)
        if offset == _SR:
            self._overrun_was_seen = bool(value & _ORE)
        elif offset == _DR:
            self.words[_SR] &= ~_ORE if self._overrun_was_seen else ~0
            self._overrun_was_seen = False
            was_last = self.words[_SR] & _RXNE and not self.waiting
            self.words[_SR] = self.words[_SR] & ~(_RXNE | _IDLE) | (_IDLE if was_last else 0)
            self.update()
        return value

    def write(self, offset: int, value: int, lanes: int) -> None:
        if offset == _SR:
            self.words[_SR] &= ~(lanes & ~value & (_RXNE | _TC))
        elif offset != _DR:
            super().write(offset, value, lanes)
        elif self._is_on(_TE):
            self._transmit(bytes([value & 0xFF]))
            self.words[_SR] |= _TC
        self.update()

    def update(self) -> None:
        if self.waiting and self._is_on(_RE):
            self._receive()
        flags = self.words[_SR] | (_RXNE if self.words[_SR] & _ORE else 0)
        self._set_interrupt(bool(flags & self.words[_CR1] & _INTERRUPTS))

    def _receive(self) -> None:
        if not self.words[_SR] & _RXNE:
            self.words[_DR] = self.waiting.popleft()
            self.words[_SR] |= _RXNE
            self._received_at_cycle = self._clock.cycles
        elif self._clock.cycles - self._received_at_cycle > OVERRUN_AFTER_S * self._clock.hz:
            self.waiting.clear()
            self.words[_SR] |= _ORE

    def _is_on(self, direction: int) -> bool:
        return bool(self.words[_CR1] & _UE and self.words[_CR1] & direction)
