"""Serves a simulated SCPI instrument on loopback TCP or a pseudo-terminal, faults included."""

import collections
import contextlib
import os
import re
import select
import socket
import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

from firmhand.sim.cable import LOOPBACK
from firmhand.sim.instruments.scpi_instrument import ScpiInstrument
from firmhand.sim.listener import Listener
from firmhand.sim.terminals import open_raw_terminal

_ANY_QUERY = r"\?"
_LOGGED_LINES = 100_000
_LONGEST_LINE_BYTES = 65_536
_POLL_S = 0.05

Send = Callable[[bytes], object]


@dataclass
class _Fault:
    on: str
    times: float
    deliver: Callable[[bytes, Send], object]


class ScpiServer:
    """A fault strikes the next `times` lines in which the regular expression `on` is found."""

    def __init__(self, instrument: ScpiInstrument, port: int = 0) -> None:
        self.instrument = instrument
        self.port = port
        self._log: collections.deque[str] = collections.deque(maxlen=_LOGGED_LINES)
        self._faults: list[_Fault] = []
        self._terminals: list[threading.Thread] = []
        self._lock = threading.Lock()
        self._closing = threading.Event()
        self.plug_in()
        self.address = f"TCPIP::{LOOPBACK}::{self.port}::SOCKET"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def log(self) -> list[str]:
        """The lines received, oldest first."""
        with self._lock:
            return list(self._log)

    def snapshot(self) -> dict[str, Any]:
        return self.instrument.snapshot()

    def answer_late(self, seconds: float, on: str = _ANY_QUERY, times: float = 1) -> None:
        def deliver(answer: bytes, send: Send) -> None:
            self._closing.wait(seconds)
            send(answer)

        self._faults.append(_Fault(on, times, deliver))

    def answer_with(self, answer: bytes, on: str = _ANY_QUERY, times: float = 1) -> None:
        self._faults.append(_Fault(on, times, lambda _, send: send(answer)))

    def never_answer(self, on: str = _ANY_QUERY, times: float = 1) -> None:
        self.answer_with(b"", on, times)

    def overload(self, on: str = _ANY_QUERY, times: float = 1) -> None:
        self.answer_with(b"+9.90000000E+37\n", on, times)

    def garbage(self, on: str = _ANY_QUERY, times: float = 1) -> None:
        self.answer_with(b"\xfe\x1b[2J\x00~?\xf8\n", on, times)

    def drop_connection(self, on: str = _ANY_QUERY, times: float = 1, after_bytes: int = 0) -> None:
        def deliver(answer: bytes, send: Send) -> None:
            send(answer[:after_bytes])
            raise ConnectionAbortedError

        self._faults.append(_Fault(on, times, deliver))

    def unplug(self) -> None:
        """End every TCP connection and refuse new ones. The instrument keeps its settings."""
        self._listener.close()
        self._listener.hang_up()

    def plug_in(self) -> None:
        self._listener = Listener("SCPI instrument", self.port)
        self.port = self._listener.port
        self._listener.serve(self._serve_connection)

    def serve_terminal(self) -> str:
        """Also answer on a new pseudo-terminal, and give its VISA address."""
        ours, theirs, device = open_raw_terminal()
        thread = threading.Thread(target=self._serve_terminal, args=(ours, theirs), daemon=True)
        self._terminals.append(thread)
        thread.start()
        return f"ASRL{device}::INSTR"

    def close(self) -> None:
        self._closing.set()
        self.unplug()
        for thread in self._terminals:
            thread.join()

    def _serve_connection(self, connection: socket.socket) -> None:
        self._converse(lambda: connection.recv(_LONGEST_LINE_BYTES), connection.sendall)

    def _serve_terminal(self, ours: int, theirs: int) -> None:
        def receive() -> bytes:
            while not self._closing.is_set():
                if select.select([ours], [], [], _POLL_S)[0]:
                    return os.read(ours, _LONGEST_LINE_BYTES)
            return b""

        def send(data: bytes) -> None:
            while data and not self._closing.is_set():
                if select.select([], [ours], [], _POLL_S)[1]:
                    data = data[os.write(ours, data) :]

        while not self._closing.is_set():
            with contextlib.suppress(ConnectionAbortedError):
                self._converse(receive, send)
        os.close(ours)
        os.close(theirs)

    def _converse(self, receive: Callable[[], bytes], send: Send) -> None:
        unfinished = b""
        while len(unfinished) <= _LONGEST_LINE_BYTES and (data := receive()):
            *lines, unfinished = (unfinished + data).split(b"\n")
            for line in lines:
                if message := line.decode("ascii", "replace").strip():
                    self._answer(message, send)

    def _answer(self, message: str, send: Send) -> None:
        with self._lock:
            self._log.append(message)
            armed = (fault for fault in self._faults if fault.times > 0)
            fault = next((f for f in armed if re.search(f.on, message, re.IGNORECASE)), None)
            if fault:
                fault.times -= 1
        answer = self.instrument.execute(message) or b""
        if fault:
            fault.deliver(answer, send)
        elif answer:
            send(answer)
