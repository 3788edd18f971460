"""A console behind a raw TCP port."""

import select
import socket
from urllib.parse import urlsplit

from firmhand import system
from firmhand.model.errors import FirmhandError

TIMEOUT_S = 3.0
_READ_WAIT_S = 0.05


class TcpStream:
    def __init__(self, address: str) -> None:
        url = urlsplit(address)
        try:
            self._socket = socket.create_connection((url.hostname, url.port or 0), TIMEOUT_S)
        except (OSError, UnicodeError) as error:
            raise FirmhandError(
                "console_unavailable",
                f"The console {address} cannot be reached: {error}.",
                "Check that its server is running, and `console` in firmhand.toml.",
            ) from None
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        system.notice_silent_loss(self._socket)

    def read(self) -> bytes:
        if not select.select([self._socket], [], [], _READ_WAIT_S)[0]:
            return b""
        if data := self._socket.recv(65536):
            return data
        raise ConnectionError("the other end closed the connection")

    def write(self, data: bytes) -> None:
        self._socket.sendall(data)

    def close(self) -> None:
        self._socket.close()
