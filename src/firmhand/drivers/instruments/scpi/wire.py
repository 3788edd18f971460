"""Bytes to and from an instrument, through PyVISA. It knows nothing of questions and answers."""

import contextlib
import os
import re
import select
import socket
from collections.abc import Iterator
from typing import Any

import pyvisa
from pyvisa.constants import ResourceAttribute, SerialTermination, StatusCode

from firmhand import system
from firmhand.drivers.instruments.scpi.usb import load_libusb

MAX_LINE_BYTES = 4 * 2**20
MAX_BLOCK_BYTES = 64 * 2**20
_BLOCK = re.compile(rb"#([1-9])(\d+)")
_SOCKET_PIECE_BYTES = 65536
_SERIAL_PIECE_BYTES = 256  # each piece must arrive within the timeout


class Silent(Exception):
    """No whole answer came in time."""


class Broken(Exception):
    """The connection is gone."""


class Malformed(Exception):
    """What came cannot be an answer."""


class Wire:
    def __init__(self, name: str, baud: int, timeout_s: float) -> None:
        self._socket: socket.socket | None = None
        self.is_serial = name.upper().startswith("ASRL")
        if name.upper().startswith("USB"):
            load_libusb()
        with self._translated():
            manager = pyvisa.ResourceManager("@py")
            self._resource: Any = manager.open_resource(name, open_timeout=round(timeout_s * 1000))
        try:
            with self._translated():
                self.set_timeout(timeout_s)
                self._set_up(baud)
        except (Silent, Broken):
            self.close()
            raise

    def set_timeout(self, timeout_s: float) -> None:
        self._timeout_s = timeout_s
        with self._translated():
            self._resource.timeout = round(timeout_s * 1000)

    def _set_up(self, baud: int) -> None:
        self._session = self._resource.visalib.sessions[self._resource.session]
        interface = self._session.interface
        if self.is_serial:
            self._resource.baud_rate = baud
            interface.exclusive = True
            system.keep_modem_lines_on_close(interface)
        elif isinstance(interface, socket.socket):
            # pyvisa-py takes a refused connection for an open one, and its attribute for
            # TCP_NODELAY raises.
            if refusal := interface.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR):
                raise OSError(refusal, os.strerror(refusal))
            interface.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self._session.max_recv_size = _SOCKET_PIECE_BYTES
            self._socket = interface
        if self._is_stream:
            self._end_at_newline(True)

    @property
    def _is_stream(self) -> bool:
        """USB, VXI-11 and HiSLIP mark the end of each message; sockets and serial lines do not."""
        return self.is_serial or self._socket is not None

    def close(self) -> None:
        with contextlib.suppress(Exception):
            self._resource.close()

    def write(self, line: str) -> None:
        with self._translated():
            self._resource.write_raw(line.encode("ascii") + b"\n")

    def has_input(self) -> bool:
        """Also true of a socket that the instrument has closed."""
        with self._translated():
            if self._socket:
                return bool(self._session._pending_buffer) or self._is_readable(0)
            return self.is_serial and self._resource.bytes_in_buffer > 0

    def read_line(self) -> bytes:
        with self._translated():
            if not self._is_stream:
                return bytes(self._resource.read_raw(MAX_LINE_BYTES))
            line = self._read_piece()
            while not line.endswith(b"\n"):
                if len(line) > MAX_LINE_BYTES:
                    raise Malformed(
                        f"a line that does not end within {MAX_LINE_BYTES // 2**20} MiB"
                    )
                line += self._read_piece()
            return line

    def read_answer(self) -> str | bytes:
        """A line, or the content of a binary block."""
        with self._translated():
            start = self._read_piece() if self._is_stream else self.read_line()
            if not (found := _BLOCK.match(start)) or len(found[2]) < int(found[1]):
                if self._is_stream and not start.endswith(b"\n"):
                    start += self.read_line()
                return start.decode("latin-1").strip("\r\n\0 \t")
            header = 2 + int(found[1])
            end = header + int(start[2:header])
            if end > MAX_BLOCK_BYTES:
                raise Malformed(f"a block of more than {MAX_BLOCK_BYTES // 2**20} MiB")
            whole = start + self._read_exactly(end - len(start))
            if self._is_stream and (len(whole) == end or not whole.endswith(b"\n")):
                whole += self.read_line()
            if whole[end:].strip():
                raise Malformed("a block that is longer than its header says")
            return whole[header:end]

    def _read_piece(self) -> bytes:
        if self._socket and not self._session._pending_buffer:
            # pyvisa-py would spin on a closed socket until the timeout.
            if not self._is_readable(self._timeout_s):
                raise Silent
            self._check_still_open()
        size = self._piece_bytes
        return bytes(self._resource.read_bytes(size, size, break_on_termchar=True))

    @property
    def _piece_bytes(self) -> int:
        return _SERIAL_PIECE_BYTES if self.is_serial else _SOCKET_PIECE_BYTES

    def _read_exactly(self, size: int) -> bytes:
        if size <= 0:
            return b""
        if not self._is_stream:
            data = b""
            while len(data) < size:  # some instruments mark an end after each packet
                data += self.read_line()
            return data
        self._end_at_newline(False)
        try:
            return bytes(self._resource.read_bytes(size, self._piece_bytes))
        finally:
            self._end_at_newline(True)

    def _end_at_newline(self, wanted: bool) -> None:
        self._resource.set_visa_attribute(ResourceAttribute.termchar_enabled, wanted)
        if self.is_serial:
            ends = SerialTermination.termination_char if wanted else SerialTermination.none
            self._resource.end_input = ends

    def _is_readable(self, wait_s: float) -> bool:
        assert self._socket
        return bool(select.select([self._socket], [], [], wait_s)[0])

    def _check_still_open(self) -> None:
        try:
            if self._socket and self._is_readable(0) and not self._socket.recv(1, socket.MSG_PEEK):
                raise Broken("it closed the connection")
        except OSError as error:
            raise Broken(error.strerror) from None

    @contextlib.contextmanager
    def _translated(self) -> Iterator[None]:
        try:
            yield
        except (Silent, Broken, Malformed):
            raise
        except Exception as error:  # each of pyvisa-py's transports raises types of its own
            if getattr(error, "error_code", None) == StatusCode.error_timeout:
                self._check_still_open()
                raise Silent from None
            reason = getattr(error, "strerror", None) or str(error) or type(error).__name__
            raise Broken(" ".join(str(reason).split()).rstrip(".")) from None
