"""The stand-in for USB: CMSIS-DAP packets over loopback TCP, each behind a two-byte length.

The probe speaks first, with `GREETING`, or hangs up when it is unplugged. A client that only lists
probes leaves then. One that wants the probe sends `CLAIM`, and is answered `GRANTED` or `BUSY`.
"""

import socket
import struct
from typing import Self

LOOPBACK = "127.0.0.1"
GREETING = b"firmhand simulated probe, protocol 1"
CLAIM = b"claim"
GRANTED = b"granted"
BUSY = b"busy"
GREETING_TIMEOUT_S = 5.0

_LENGTH = struct.Struct("<H")


def probe_id(port: int) -> str:
    return f"sim:{LOOPBACK}:{port}"


class Cable:
    """One end of a connection. Every failure is an `OSError`."""

    def __init__(self, connection: socket.socket) -> None:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.socket = connection

    @classmethod
    def to_probe(cls, port: int) -> Self:
        cable = cls(socket.create_connection((LOOPBACK, port), GREETING_TIMEOUT_S))
        try:
            if cable.receive() != GREETING:
                raise ConnectionError("this is not a simulated probe of this version")
        except OSError:
            cable.close()
            raise
        cable.socket.settimeout(None)
        return cable

    def send(self, packet: bytes) -> None:
        self.socket.sendall(_LENGTH.pack(len(packet)) + packet)

    def receive(self) -> bytes:
        (length,) = _LENGTH.unpack(self._exactly(_LENGTH.size))
        return self._exactly(length)

    def close(self) -> None:
        self.socket.close()

    def _exactly(self, count: int) -> bytes:
        data = b""
        while len(data) < count:
            if not (more := self.socket.recv(count - len(data))):
                raise ConnectionError("the other end has gone")
            data += more
        return data
