"""The ITM's stimulus ports and the TPIU's serial output (ARMv7-M Architecture Reference Manual,
C1.7, C1.10 and appendix D4)."""

from collections.abc import Callable

from firmhand.sim.coresight.rom_table import ITM_BASE, TPIU_BASE

STIMULUS_PORTS = range(ITM_BASE, ITM_BASE + 4 * 32)

_TER, _TPR, _TCR = ITM_BASE + 0xE00, ITM_BASE + 0xE40, ITM_BASE + 0xE80
_ACPR, _SPPR, _FFCR = TPIU_BASE + 0x010, TPIU_BASE + 0x0F0, TPIU_BASE + 0x304
_ITMENA, _TSENA = 1 << 0, 1 << 1
_MANCHESTER, _NRZ = 1, 2
_FORMATTER_ON = 1 << 1
_WRITABLE = {_TER: 0xFFFF_FFFF, _TPR: 0xF, _TCR: 0x7F_031F, _ACPR: 0x1FFF, _SPPR: 3, _FFCR: 0x102}
_FIFO_BYTES = 10
_LONGEST_PACKET_BYTES = 5
_BITS_PER_BYTE = 10
_OVERFLOW = b"\x70"
_SIZE_CODES = {1: 1, 2: 2, 4: 3}
_TIMESTAMP, _CONTINUES = 0xC0, 0x80
_TIMESTAMP_BITS = 21


class Trace:
    def __init__(self, cycles: Callable[[], int], transmit: Callable[[bytes, int], None]) -> None:
        """`transmit` takes bytes, and the cycles that each of their bits lasts."""
        self.powered = False  # DEMCR.TRCENA
        self._cycles = cycles
        self._transmit = transmit
        self._words = dict.fromkeys(_WRITABLE, 0) | {_SPPR: _MANCHESTER, _FFCR: 0x102}
        self._empty_at = 0  # the cycle at which the FIFO will have been sent
        self._stamped_at = 0
        self._has_overflowed = False

    def read(self, address: int) -> int:
        if address in STIMULUS_PORTS:
            return int(self._is_on and self._room() >= _LONGEST_PACKET_BYTES)
        return self._words.get(address, 0)

    def write(self, address: int, value: int) -> None:
        if address in _WRITABLE and self.powered:
            self._words[address] = value & _WRITABLE[address]

    def stimulate(self, address: int, value: int, size: int) -> None:
        port = (address - ITM_BASE) // 4
        if not self._is_on or not self._words[_TER] >> port & 1:
            return
        if self._room() <= size:
            if not self._has_overflowed:
                self._send(_OVERFLOW)
            self._has_overflowed = True
            return
        self._has_overflowed = False
        packet = bytes([port << 3 | _SIZE_CODES[size]]) + value.to_bytes(4, "little")[:size]
        self._send(packet + (self._timestamp() if self._words[_TCR] & _TSENA else b""))

    @property
    def _is_on(self) -> bool:
        return self.powered and bool(self._words[_TCR] & _ITMENA)

    @property
    def _bit_cycles(self) -> int:
        return self._words[_ACPR] + 1

    def _room(self) -> int:
        cycles_left = max(0, self._empty_at - self._cycles())
        return _FIFO_BYTES - cycles_left // (_BITS_PER_BYTE * self._bit_cycles)

    def _timestamp(self) -> bytes:
        now = self._cycles()
        delta, self._stamped_at = min(now - self._stamped_at, (1 << _TIMESTAMP_BITS) - 1), now
        groups = [delta >> shift & 0x7F for shift in range(0, max(delta.bit_length(), 1), 7)]
        return bytes([_TIMESTAMP, *(group | _CONTINUES for group in groups[:-1]), groups[-1]])

    def _send(self, data: bytes) -> None:
        duration = len(data) * _BITS_PER_BYTE * self._bit_cycles
        self._empty_at = max(self._empty_at, self._cycles()) + duration
        if self._words[_SPPR] == _NRZ and not self._words[_FFCR] & _FORMATTER_ON:
            self._transmit(data, self._bit_cycles)
