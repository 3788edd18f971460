"""A USART. Bytes take no time, and input waits until the firmware has room for it."""

from collections import deque
from collections.abc import Callable

from firmhand.sim.builtin.bus import Device

MAX_WAITING_BYTES = 64 * 1024

_SR, _DR, _CR1 = 0x00, 0x04, 0x0C
# CR1 enables each flag's interrupt with the same bit.
_IDLE, _RXNE, _TC, _TXE = 1 << 4, 1 << 5, 1 << 6, 1 << 7
_RE, _TE, _UE = 1 << 2, 1 << 3, 1 << 13


class Usart(Device):
    RESET_VALUES = dict.fromkeys((_DR, _CR1), 0) | {_SR: _TC | _TXE}

    def __init__(
        self, transmit: Callable[[bytes], None], set_interrupt: Callable[[bool], None]
    ) -> None:
        super().__init__()
        self._transmit = transmit
        self._set_interrupt = set_interrupt
        self.waiting: deque[int] = deque(maxlen=MAX_WAITING_BYTES)
        """Received bytes. Any thread may add to them."""

    def reset(self) -> None:
        super().reset()
        self.update()

    def peek(self, offset: int) -> int:
        return super().read(offset)

    def read(self, offset: int) -> int:
        value = self.peek(offset)
        if offset == _DR:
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
        if self.waiting and self._is_on(_RE) and not self.words[_SR] & _RXNE:
            self.words[_DR] = self.waiting.popleft()
            self.words[_SR] |= _RXNE
        self._set_interrupt(bool(self.words[_SR] & self.words[_CR1]))

    def _is_on(self, direction: int) -> bool:
        return bool(self.words[_CR1] & _UE and self.words[_CR1] & direction)
