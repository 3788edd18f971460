"""What a client and its daemon share: line-delimited JSON-RPC 2.0, and how to find each other."""

import hashlib
import json
import select
import socket
from pathlib import Path
from typing import Any

from firmhand import __version__
from firmhand.config.paths import RUNTIME_FOLDER

MAX_MESSAGE_BYTES = 16 << 20
ENDPOINT_FILE = "daemon.json"
LOG_FILE = "daemon.log"
CATALOGUE = Path(__file__).with_name("operations.json")


def endpoint_of(project: Path) -> Path:
    return project / RUNTIME_FOLDER / ENDPOINT_FILE


def version() -> str:
    """An install from source changes more often than its number, so the operations count too."""
    return f"{__version__}+{hashlib.sha256(CATALOGUE.read_bytes()).hexdigest()[:8]}"


def line_of(**message: Any) -> bytes:
    return json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n"


class TooLong(ConnectionError):
    pass


class Wire:
    def __init__(self, connection: socket.socket) -> None:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._socket = connection
        self._buffer = bytearray()

    def send(self, **message: Any) -> None:
        self.send_line(line_of(**message))

    def send_line(self, line: bytes) -> None:
        self._socket.sendall(line)

    def receive(self, timeout_s: float | None, limit: int = MAX_MESSAGE_BYTES) -> bytes | None:
        """The next line; None if it is not there in time. Raises ConnectionError at the end."""
        searched = 0
        while (end := self._buffer.find(b"\n", searched)) < 0:
            searched = len(self._buffer)
            if not self._fill(timeout_s, limit):
                return None
        _check_length(end, limit)
        line = bytes(self._buffer[:end])
        del self._buffer[: end + 1]
        return line

    def is_open(self) -> bool:
        try:
            self._fill(0, MAX_MESSAGE_BYTES)
        except OSError:
            return False
        return True

    def _fill(self, timeout_s: float | None, limit: int) -> bool:
        _check_length(len(self._buffer), limit)
        if not select.select([self._socket], [], [], timeout_s)[0]:
            return False
        data = self._socket.recv(1 << 16)
        if not data:
            raise ConnectionError("the other end has closed")
        self._buffer += data
        return True

    def close(self) -> None:
        self._socket.close()


def _check_length(length: int, limit: int) -> None:
    if length > limit:
        raise TooLong(f"a message is longer than {limit:,} bytes")
