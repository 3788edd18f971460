"""LCUS-type USB relays, with a CH340 bridge: 9600 8N1, and frames of `A0 channel operation sum`."""

import contextlib
import re
import time
from collections.abc import Callable

from firmhand.drivers.streams import open_stream
from firmhand.model.errors import FirmhandError
from firmhand.model.stream import Stream
from firmhand.model.text import printable

_BAUD = 9600
_START = 0xA0
_OPEN, _CLOSE, _QUERY = 0, 1, 5
_TEXT_QUERY = b"\xff"  # of the models that answer "CH1: ON"
_FRAME_GAP_S = 0.1  # these relays drop a frame that follows another closely
_ANSWER_S = 0.4
_ATTEMPTS = 4
_RETRY_S = 0.2


class Relay:
    """The port is open only for a moment, so that boards and other programs can share it."""

    def __init__(self, address: str, channel: int) -> None:
        self._address, self._channel = address, channel

    def set(self, closed: bool) -> bool | None:
        def switch(stream: Stream) -> bool | None:
            stream.write(self._frame(_CLOSE if closed else _OPEN))
            gap_ends_s = time.monotonic() + _FRAME_GAP_S
            while time.monotonic() < gap_ends_s:
                stream.read()  # an echo of the order says nothing about the contact
            return self._query(stream)

        return self._talk(switch)

    def read(self) -> bool | None:
        return self._talk(self._query)

    def _talk(self, exchange: Callable[[Stream], bool | None]) -> bool | None:
        """ser2net hangs up while it is still closing the port after its last client. Sending a
        state twice does no harm."""
        for _ in range(_ATTEMPTS):
            try:
                with contextlib.closing(self._open()) as stream:
                    return exchange(stream)
            except OSError as error:
                problem = printable(str(error))
                time.sleep(_RETRY_S)
        raise FirmhandError(
            "switch_failed",
            f"The link to the relay {self._address} keeps breaking: {problem}.",
            "Check that the relay is plugged in, and that no other program has its port.",
            changed="It may have switched.",
        )

    def _open(self) -> Stream:
        try:
            return open_stream(self._address, _BAUD)
        except FirmhandError as error:
            raise FirmhandError(
                "switch_unavailable",
                error.seen.replace("The console", "The relay"),
                "Check the relay's cable and server, and its address in the project file.",
            ) from None

    def _frame(self, operation: int) -> bytes:
        head = bytes([_START, self._channel, operation])
        return head + bytes([sum(head) & 0xFF])

    def _query(self, stream: Stream) -> bool | None:
        heard = b""
        for question in (self._frame(_QUERY), _TEXT_QUERY):
            stream.write(question)
            ends_s = time.monotonic() + _ANSWER_S
            while time.monotonic() < ends_s:
                heard += stream.read()
                if (closed := self._state_in(heard)) is not None:
                    return closed
        return None

    def _state_in(self, heard: bytes) -> bool | None:
        for operation in (_OPEN, _CLOSE):
            if self._frame(operation) in heard:
                return operation == _CLOSE
        text = re.search(rb"CH%d: ?(ON|OFF)" % self._channel, heard, re.IGNORECASE)
        return text[1].upper() == b"ON" if text else None
