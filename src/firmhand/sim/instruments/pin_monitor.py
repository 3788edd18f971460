"""firmware/pin_monitor behind a raw TCP port, with its inputs on a simulated board's pins.

Each connection meets a sketch that has just started. Its clock is the board's, and its line has no
baud rate.
"""

import contextlib
import re
import select
import socket
from collections.abc import Mapping

from firmhand.sim.errors import SimulatorError
from firmhand.sim.listener import Listener
from firmhand.sim.pins import Pins, Stretch, Watch

INPUTS = range(2, 13)
_PLAIN_INPUT = 2
_USABLE = 0xFDFFC
_TICK_NS = 500
_DEBOUNCE_NS = 50_000_000
_MAX_LINE_BYTES = 32
_READ_WAIT_S = 0.05
_PINS = re.compile(r"PINS" + r" ([0-9A-Fa-f]+)" * 3)


class PinMonitor:
    def __init__(self, pins: Pins, wiring: Mapping[str, str], port: int = 0) -> None:
        """`wiring` gives each signal's name and its pin on the board, for D2, D3 and so on."""
        if not 0 < len(wiring) <= len(INPUTS):
            raise SimulatorError(f"The pin monitor takes 1 to {len(INPUTS)} signals.")
        self._pins = pins
        self._inputs = dict(zip(INPUTS, wiring.values(), strict=False))
        self.channels = {name: f"D{n}" for name, n in zip(wiring, INPUTS, strict=False)}
        self._listener = Listener("pin monitor", port)
        self.address, self.port = self._listener.url, self._listener.port
        self._listener.serve(self._serve)

    def _serve(self, connection: socket.socket) -> None:
        with contextlib.ExitStack() as watching:
            _Sketch(self._pins, self._inputs, connection, watching).run()

    def close(self) -> None:
        self._listener.close()
        self._listener.hang_up()


def _ticks(time_ns: int) -> str:
    return f"{time_ns // _TICK_NS & 0xFFFFFFFF:08X}"


class _Sketch:
    def __init__(
        self,
        pins: Pins,
        inputs: dict[int, str],
        connection: socket.socket,
        watching: contextlib.ExitStack,
    ) -> None:
        self._pins, self._inputs = pins, inputs
        self._connection, self._watching = connection, watching
        self._watch: Watch | None = None
        self._watched = 0
        self._is_fresh, self._is_subscribed = True, False
        self._now_ns = self._plain_changed_ns = 0
        self._levels: dict[str, bool] = {}
        self._plain_level = False

    def run(self) -> None:
        unfinished = b""
        while True:
            if self._watch:
                self._follow(self._watch.read(_READ_WAIT_S))
            if select.select([self._connection], [], [], 0 if self._watch else None)[0]:
                if not (data := self._connection.recv(4096)):
                    return
                *lines, unfinished = re.split(rb"[\r\n]", unfinished[:_MAX_LINE_BYTES] + data)
                for line in lines:
                    self._obey(line.decode("ascii", "replace"))
                if not self._watched and not self._is_subscribed:
                    self._watching.close()
                    self._watch = None

    def _send(self, text: str) -> None:
        self._connection.sendall(text.encode())

    def _catch_up(self) -> None:
        """To a moment after the command came, so that no answer is older than its question."""
        if self._watch:
            self._follow(self._watch.read(0))
        else:
            self._watch = self._watching.enter_context(self._pins.watch(self._inputs.values()))
        self._follow(self._watch.read())

    def _obey(self, command: str) -> None:
        if command == "INFO":
            self._send(f"PINMON 1 {_USABLE:X} {10**9 // _TICK_NS}\r\n")
        elif command == "STATE":
            self._catch_up()
            self._send(f"{self._plain_level:d}\r\n")
        elif command in ("SUBSCRIBE", "UNSUBSCRIBE"):
            self._catch_up()
            self._watched, self._is_fresh, self._is_subscribed = 0, True, command == "SUBSCRIBE"
            self._send("OK\r\n")
        elif found := _PINS.fullmatch(command):
            tag, watched, pulled_up = (int(number, 16) for number in found.groups())
            self._catch_up()
            high = pulled_up & _USABLE & ~sum(1 << number for number in self._inputs)
            high |= sum(self._levels[pin] << number for number, pin in self._inputs.items())
            self._send(f"LEVELS {tag:X} {_ticks(self._now_ns)} {high:X} {self._is_fresh:d}\n")
            self._watched, self._is_fresh, self._is_subscribed = watched, False, False

    def _follow(self, stretch: Stretch) -> None:
        lines = []
        if stretch.follows_gap and self._watched:
            lines.append(f"LOST {_ticks(stretch.start_ns)}\n")
        self._levels, self._now_ns = dict(stretch.levels), stretch.end_ns
        for edge in stretch.edges:
            if edge.pin == self._inputs[_PLAIN_INPUT]:
                self._debounce(edge.time_ns)
                self._plain_changed_ns = edge.time_ns
            self._levels[edge.pin] = edge.is_high
            lines += [
                f"{'+' if edge.is_high else '-'}{number} {_ticks(edge.time_ns)}\n"
                for number, pin in self._inputs.items()
                if pin == edge.pin and self._watched >> number & 1
            ]
        self._debounce(stretch.end_ns)
        if lines:
            self._send(f"NOW {_ticks(stretch.end_ns)}\n" + "".join(lines))

    def _debounce(self, now_ns: int) -> None:
        level = self._levels[self._inputs[_PLAIN_INPUT]]
        if not self._is_subscribed:
            self._plain_level = level
        elif level != self._plain_level and now_ns - self._plain_changed_ns > _DEBOUNCE_NS:
            self._plain_level = level
            self._send("RISING\r\n" if level else "FALLING\r\n")
