"""What firmware wrote to the ITM's ports, out of a trace stream however it is split up.

The packets are those of the ARMv7-M Architecture Reference Manual, appendix D4.
"""

import string
from enum import Enum
from typing import NamedTuple

_SYNC_ZEROS, _SYNC_END = 5, 0x80
_OVERFLOW = 0x70
_CONTINUES = 0x80
_SIZES = {1: 1, 2: 2, 3: 4}
_FROM_HARDWARE = 1 << 2
_GLOBAL_TIMESTAMP_BYTES = {0x94: 4, 0xB4: 6}
_LONGEST_CONTINUATION = 4
_PORTS_PER_PAGE = 32
_CHARACTER_ON_PORT_0 = 0x01
_TEXT = string.printable.encode()  # more likely a payload than a header


class Written(NamedTuple):
    port: int
    data: bytes


class Loss(Enum):
    OVERFLOW = "overflow"  # the chip dropped packets
    GARBLED = "garbled"  # bytes that are no packet


class ItmDecoder:
    def __init__(self) -> None:
        self._header = 0
        self._payload = bytearray()
        self._left = 0  # at most, in a packet whose bytes each say whether another follows
        self._zeros = 0
        self._page = 0
        self._is_lost = False
        self._known_headers = {_CHARACTER_ON_PORT_0}

    def resynchronise(self) -> None:
        """After bytes were lost. Chips send synchronisation packets only if the cycle counter is
        set up for it, so a header that has been seen before will do as well."""
        self._is_lost, self._left = True, 0

    def feed(self, data: bytes) -> list[Written | Loss]:
        return [found for byte in data if (found := self._take(byte))]

    def _take(self, byte: int) -> Written | Loss | None:
        zeros, self._zeros = self._zeros, 0 if byte else self._zeros + 1
        if byte == _SYNC_END and zeros >= _SYNC_ZEROS:
            self._is_lost, self._left, self._page = False, 0, 0
            return None
        if self._left:
            return self._take_payload(byte)
        if self._is_lost and (byte not in self._known_headers or byte in _TEXT):
            return None
        self._is_lost = False
        return self._take_header(byte)

    def _take_header(self, header: int) -> Loss | None:
        self._header = header
        self._payload.clear()
        if header == _OVERFLOW:
            return Loss.OVERFLOW
        if header & 0x03:
            self._left = _SIZES[header & 0x03]
        elif header in _GLOBAL_TIMESTAMP_BYTES:
            self._left = _GLOBAL_TIMESTAMP_BYTES[header]
        elif header & 0xCF == 0xC0 or header & 0x88 == 0x88:  # a long timestamp or extension
            self._left = _LONGEST_CONTINUATION
        elif header & 0x8F == 0x08:
            self._page = header >> 4
        elif header & 0x8F not in (0x00, 0x0C):  # nor a short timestamp or hardware extension
            self.resynchronise()
            return Loss.GARBLED
        return None

    def _take_payload(self, byte: int) -> Written | None:
        self._left -= 1
        if not self._header & 0x03:
            self._left = self._left if byte & _CONTINUES else 0
            return None
        self._payload.append(byte)
        if self._left or self._header & _FROM_HARDWARE:
            return None
        self._known_headers.add(self._header)
        return Written(self._page * _PORTS_PER_PAGE + (self._header >> 3), bytes(self._payload))
