"""The board's UART as a TCP port."""

import contextlib
import socket
import threading
from collections.abc import Callable

from firmhand.sim.listener import in_background

MAX_UNSENT_BYTES = 256 * 1024


class Console:
    """Every client gets the output. With none, the newest output is kept for the next."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._unclaimed = bytearray()
        self._unsent: dict[socket.socket, bytearray] = {}

    def transmit(self, data: bytes) -> None:
        with self._changed:
            for buffer in self._unsent.values() or [self._unclaimed]:
                buffer += data
                del buffer[:-MAX_UNSENT_BYTES]
            self._changed.notify_all()

    def serve(self, connection: socket.socket, receive: Callable[[bytes], None]) -> None:
        with self._changed:
            self._unsent[connection], self._unclaimed = self._unclaimed, bytearray()
        in_background(self._send_output, connection)
        try:
            while data := connection.recv(4096):
                receive(data)
        finally:
            with self._changed:
                leftover = self._unsent.pop(connection)
                if not self._unsent:
                    self._unclaimed = leftover
                self._changed.notify_all()

    def _send_output(self, connection: socket.socket) -> None:
        with contextlib.suppress(OSError):
            while data := self._take_output(connection):
                connection.sendall(data)

    def _take_output(self, connection: socket.socket) -> bytes:
        """Waits for some; empty once the client has gone."""
        with self._changed:
            self._changed.wait_for(lambda: self._unsent.get(connection) != bytearray())
            buffer = self._unsent.get(connection, bytearray())
            data = bytes(buffer)
            buffer.clear()
            return data
