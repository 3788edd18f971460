"""An LCUS relay board, as its CH340 would show it behind a raw TCP port.

A frame is A0, the channel, the operation, and the sum of those three.
"""

import socket
import threading
from collections.abc import Callable
from typing import Literal

from firmhand.sim.listener import Listener

Answers = Literal["frames", "text", "never"]
CHANNELS = range(1, 5)
_START, _QUERY_ALL = 0xA0, 0xFF
_OFF, _ON, _OFF_AND_ANSWER, _ON_AND_ANSWER, _TOGGLE, _QUERY = range(6)
_FRAME_BYTES = 4


class Relay:
    def __init__(
        self,
        answers: Answers = "frames",
        changed: Callable[[int, bool], None] = lambda channel, on: None,
        port: int = 0,
    ) -> None:
        self.is_on = dict.fromkeys(CHANNELS, False)
        self._answers, self._changed = answers, changed
        self._lock = threading.RLock()
        self._listener = Listener("relay", port)
        self.url = self._listener.url
        self._listener.serve(self._serve)

    def set(self, channel: int, on: bool) -> None:
        with self._lock:
            if self.is_on[channel] != on:
                self.is_on[channel] = on
                self._changed(channel, on)

    def _serve(self, connection: socket.socket) -> None:
        with connection.makefile("rb") as stream:
            while first := stream.read(1):
                if first[0] == _START:
                    connection.sendall(self._obey(first + stream.read(_FRAME_BYTES - 1)))
                elif first[0] == _QUERY_ALL and self._answers == "text":
                    connection.sendall(self._report())

    def _obey(self, frame: bytes) -> bytes:
        if len(frame) != _FRAME_BYTES or frame != _frame(frame[1], frame[2]):
            return b""
        channel, operation = frame[1:3]
        highest = _QUERY if self._answers == "frames" else _ON
        if channel not in CHANNELS or operation > highest:
            return b""
        with self._lock:
            if operation == _TOGGLE:
                self.set(channel, not self.is_on[channel])
            elif operation != _QUERY:
                self.set(channel, operation in (_ON, _ON_AND_ANSWER))
            return b"" if operation in (_OFF, _ON) else _frame(channel, self.is_on[channel])

    def _report(self) -> bytes:
        with self._lock:
            lines = [f"CH{n}: {'ON' if on else 'OFF'}\r\n" for n, on in self.is_on.items()]
        return "".join(lines).encode()

    def close(self) -> None:
        self._listener.close()


def _frame(channel: int, value: int) -> bytes:
    return bytes([_START, channel, value, (_START + channel + value) & 0xFF])
