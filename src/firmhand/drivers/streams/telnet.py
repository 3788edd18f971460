"""A console behind telnet (RFC 854 and 856), with or without port control (RFC 2217).

pySerial's client is not used, since it sets DTR and RTS and purges the port as it opens.
"""

import re
import threading
import time

from firmhand.drivers.streams.tcp import TIMEOUT_S, TcpStream
from firmhand.model.errors import FirmhandError

_END, _BEGIN, _WILL, _WONT, _DO, _DONT, _IAC = 240, 250, 251, 252, 253, 254, 255
_BINARY, _ECHO, _NO_GO_AHEAD, _COM_PORT = 0, 1, 3, 44
_SET_BAUD, _SET_DATA_BITS, _SET_PARITY, _SET_STOP_BITS = 1, 2, 3, 4
_NO_PARITY = 1
_REFUSAL = {_DO: _DONT, _WILL: _WONT}
_MAX_COMMAND_BYTES = 4096
_COMMAND = re.compile(
    rb"\xff(?:(?P<data>\xff)|(?P<option>[\xfb-\xfe].)|\xfa(?:[^\xff]|\xff[^\xf0])*+\xff\xf0"
    rb"|[^\xfa-\xff])",
    re.DOTALL,
)


def _escaped(data: bytes) -> bytes:
    return data.replace(b"\xff", b"\xff\xff")


class Telnet:
    """The protocol alone: what arrives goes to `decode`, and `replies` must then be sent."""

    def __init__(self, controls_port: bool) -> None:
        wishes = [(verb, option) for verb in (_WILL, _DO) for option in (_BINARY, _NO_GO_AHEAD)]
        wishes += [(_WILL, _COM_PORT)] if controls_port else []
        self.replies = b"".join(bytes([_IAC, *wish]) for wish in wishes)
        self._acceptable = {*wishes, (_DO, _ECHO)}
        # Keyed by our own side's request; None until it is answered.
        self._agreed: dict[tuple[int, int], bool | None] = dict.fromkeys(wishes)
        self._unfinished = b""
        self._after_cr = False

    @property
    def controls_port(self) -> bool | None:
        return self._agreed.get((_WILL, _COM_PORT))

    def decode(self, received: bytes) -> bytes:
        received, self._unfinished = self._unfinished + received, b""
        pieces, start = [], 0
        while (at := received.find(_IAC, start)) >= 0:
            pieces.append(self._plain(received[start:at]))
            if not (command := _COMMAND.match(received, at)):
                self._unfinished, start = received[at:], len(received)
                break
            if command["option"]:
                self._negotiate(*command["option"])
            pieces.append(self._plain(command["data"] or b""))
            start = command.end()
        if len(self._unfinished) > _MAX_COMMAND_BYTES:
            raise ConnectionError("the server does not speak telnet; try tcp://")
        return b"".join([*pieces, self._plain(received[start:])])

    def _plain(self, data: bytes) -> bytes:
        """Outside binary mode, a lone CR travels as CR NUL."""
        if not data or self._agreed[_DO, _BINARY]:
            return data
        was_after_cr, self._after_cr = self._after_cr, data.endswith(b"\r")
        return (data.removeprefix(b"\0") if was_after_cr else data).replace(b"\r\0", b"\r")

    def encode(self, data: bytes) -> bytes:
        if self._agreed[_WILL, _BINARY] is False:
            data = re.sub(rb"\r(?!\n)", b"\r\0", data)
        return _escaped(data)

    def _negotiate(self, verb: int, option: int) -> None:
        ours = _DO if verb in (_WILL, _WONT) else _WILL
        is_wanted = verb in (_WILL, _DO)
        before = self._agreed.get((ours, option), False)
        now = self._agreed[ours, option] = is_wanted and (ours, option) in self._acceptable
        # Answering an answer, or a request that changes nothing, would go on for ever.
        if before is not None and before != is_wanted:
            self.replies += bytes([_IAC, ours if now else _REFUSAL[ours], option])


def _port_settings(baud: int) -> bytes:
    """8N1. SET-CONTROL, which moves DTR and RTS, is never sent."""
    settings = {
        _SET_BAUD: baud.to_bytes(4, "big"),
        _SET_DATA_BITS: bytes([8]),
        _SET_PARITY: bytes([_NO_PARITY]),
        _SET_STOP_BITS: bytes([1]),
    }
    return b"".join(
        bytes([_IAC, _BEGIN, _COM_PORT, name, *_escaped(value), _IAC, _END])
        for name, value in settings.items()
    )


class TelnetStream:
    def __init__(self, address: str, baud: int | None) -> None:
        """With a baud rate it speaks RFC 2217; without, the server's own settings hold."""
        self._tcp = TcpStream(address)
        self._telnet = Telnet(controls_port=baud is not None)
        self._sending = threading.Lock()
        self._early = b""
        try:
            self._reply()
            if baud is not None:
                self._set_port(baud)
        except OSError as error:
            self.close()
            raise FirmhandError(
                "console_unavailable",
                f"The console {address} cannot be used: {error}.",
                "Check that no other program has it, and whether it is tcp:// or telnet://.",
            ) from None

    def _set_port(self, baud: int) -> None:
        deadline = time.monotonic() + TIMEOUT_S
        while self._telnet.controls_port is None and time.monotonic() < deadline:
            self._early += self._receive()
        if not self._telnet.controls_port:
            raise ConnectionError("its server does not offer RFC 2217")
        self._send(_port_settings(baud))

    def _receive(self) -> bytes:
        data = self._telnet.decode(self._tcp.read())
        self._reply()
        return data

    def _reply(self) -> None:
        replies, self._telnet.replies = self._telnet.replies, b""
        if replies:
            self._send(replies)

    def _send(self, data: bytes) -> None:
        with self._sending:
            self._tcp.write(data)

    def read(self) -> bytes:
        early, self._early = self._early, b""
        return early or self._receive()

    def write(self, data: bytes) -> None:
        self._send(self._telnet.encode(data))

    def close(self) -> None:
        self._tcp.close()
