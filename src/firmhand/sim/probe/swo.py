"""The probe's receiver for the SWO pin, as a UART."""

BUFFER_BYTES = 4096
_ACTIVE, _STREAM_ERROR, _OVERRUN = 1 << 0, 1 << 6, 1 << 7
_BAUD_TOLERANCE = 0.03


class SwoReceiver:
    def __init__(self) -> None:
        self.baud = 0
        self.captured = bytearray()
        self._status = 0

    def control(self, *, capture: bool) -> None:
        self._status = _ACTIVE if capture else 0
        if capture:
            self.captured.clear()

    def hear(self, data: bytes, baud: float) -> None:
        if not self._status & _ACTIVE:
            return
        if abs(baud - self.baud) > _BAUD_TOLERANCE * self.baud:
            self._status |= _STREAM_ERROR
            return
        room = BUFFER_BYTES - len(self.captured)
        self.captured += data[:room]
        if len(data) > room:
            self._status |= _OVERRUN

    def take_status(self) -> int:
        """An error is told once."""
        status, self._status = self._status, self._status & _ACTIVE
        return status

    def take(self, count: int) -> bytes:
        data = bytes(self.captured[:count])
        del self.captured[:count]
        return data
