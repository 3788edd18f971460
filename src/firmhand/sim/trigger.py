"""Starts an injection at an exact point of a debugger's work."""

from collections.abc import Callable


class Trigger:
    """Callers hold the simulator's lock."""

    def __init__(self) -> None:
        self._start: Callable[[], object] | None = None
        self._address: int | None = None
        self._packets = 0

    @property
    def is_waiting(self) -> bool:
        return self._start is not None

    def arm(self, start: Callable[[], object], address: int | None, packets: int) -> None:
        """First the debugger writes to `address`, and then `packets` more are answered."""
        self._start, self._address, self._packets = start, address, packets

    def disarm(self) -> None:
        self._start = None

    def note_write(self, address: int | None) -> None:
        if address == self._address:
            self._address = None

    def before_packet(self) -> None:
        if self._start is None or self._address is not None:
            return
        if self._packets:
            self._packets -= 1
        else:
            start, self._start = self._start, None
            start()
