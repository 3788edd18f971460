"""The cable between QEMU's UART and a pseudo-terminal. As on a wire, unheard bytes are lost."""

import contextlib
import os
import select
import socket
import threading
import time
import tty
from collections.abc import Callable

_CHUNK_BYTES = 4096
_POLL_MS = 50
_UNPLUGGED_POLL_S = 0.005


class Uart:
    def __init__(self, qemu: socket.socket) -> None:
        self.is_receiving = False
        self.output_taps: list[Callable[[bytes], None]] = []
        self.input_taps: list[Callable[[bytes], None]] = []
        self._qemu = qemu
        self._closing = threading.Event()
        self._master, slave = os.openpty()
        tty.setraw(slave)
        self.device = os.ttyname(slave)
        os.close(slave)
        os.set_blocking(self._master, False)
        self._threads = [
            threading.Thread(target=carry, daemon=True)
            for carry in (self._carry_output, self._carry_input)
        ]
        for thread in self._threads:
            thread.start()

    def _wait(self, event: int) -> int:
        poll = select.poll()
        poll.register(self._master, event)
        return sum(events for _, events in poll.poll(_POLL_MS))

    def _carry_output(self) -> None:
        with contextlib.suppress(OSError):
            while data := self._qemu.recv(_CHUNK_BYTES):
                for tap in self.output_taps:
                    tap(data)
                while data and not self._closing.is_set():
                    if self._wait(select.POLLOUT) & select.POLLHUP:
                        break
                    with contextlib.suppress(OSError):
                        data = data[os.write(self._master, data) :]

    def _carry_input(self) -> None:
        while not self._closing.is_set():
            events = self._wait(select.POLLIN)
            if events & select.POLLIN:
                with contextlib.suppress(OSError):
                    self._pass_on(os.read(self._master, _CHUNK_BYTES))
            elif events:
                time.sleep(_UNPLUGGED_POLL_S)

    def _pass_on(self, data: bytes) -> None:
        for tap in self.input_taps:
            tap(data)
        if self.is_receiving:
            self._qemu.sendall(data)

    def close(self) -> None:
        self._closing.set()
        with contextlib.suppress(OSError):
            self._qemu.shutdown(socket.SHUT_RDWR)
        for thread in self._threads:
            thread.join()
        os.close(self._master)
