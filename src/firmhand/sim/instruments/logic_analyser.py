"""A logic analyser on the board's pins, which sigrok reads as a BeagleLogic over TCP.

The commands are those that libsigrok 0.5.2's driver sends. Like the real one, it only streams
samples: triggers are the computer's work.
"""

import select
import socket
from collections.abc import Sequence

from firmhand.sim.cable import LOOPBACK
from firmhand.sim.listener import Listener
from firmhand.sim.pins import Pins, Stretch

INPUTS = ("P8_45", "P8_46", "P8_43", "P8_44", "P8_41", "P8_42", "P8_39", "P8_40")
_SIXTEEN_BITS, _EIGHT_BITS = 0, 1  # values of `sampleunit`
_DEFAULTS = {
    "samplerate": 1_000_000,
    "sampleunit": _EIGHT_BITS,
    "triggerflags": 0,
    "memalloc": (1 << 31) - 1,
    "bufunitsize": 1 << 16,
}
_CLOCK_HZ = 100_000_000
_NS = 1_000_000_000
_LINE_BYTES = 64
_POLL_S = 0.05


class SimulatedLogicAnalyser:
    """`wiring` has the board's pin for each input in turn, by the name of its signal."""

    def __init__(self, pins: Pins, wiring: dict[str, str], port: int = 0) -> None:
        if len(wiring) > len(INPUTS):
            raise ValueError(f"the logic analyser has only {len(INPUTS)} inputs")
        self._pins, self._wiring = pins, list(wiring.values())
        self.is_plugged = True
        self._listener = Listener("logic analyser", port)
        self.port = self._listener.port
        self.address = f"beaglelogic:conn=tcp-raw/{LOOPBACK}/{self.port}:logic_channels=8"
        self.channels = dict(zip(wiring, INPUTS, strict=False))
        self._listener.serve(self._serve)

    def unplug(self) -> None:
        self.is_plugged = False
        self._listener.hang_up()

    def plug(self) -> None:
        self.is_plugged = True

    def close(self) -> None:
        self.unplug()
        self._listener.close()

    def _serve(self, connection: socket.socket) -> None:
        settings = dict(_DEFAULTS)
        with connection.makefile("rb", buffering=0) as commands:
            while self.is_plugged and (line := commands.readline(_LINE_BYTES)):
                words = line.decode(errors="replace").split()
                if words == ["get"]:
                    self._stream(connection, settings)
                elif words != ["close"]:
                    connection.sendall(f"{_obey(words, settings)}\r\n".encode())

    def _stream(self, connection: socket.socket, settings: dict[str, int]) -> None:
        """Until the next command."""
        period_ns = _CLOCK_HZ // settings["samplerate"] * _NS // _CLOCK_HZ
        unit = 2 if settings["sampleunit"] == _SIXTEEN_BITS else 1
        with self._pins.watch(self._wiring) as watch:
            while not select.select([connection], [], [], 0)[0]:
                stretch = watch.read(_POLL_S)
                if stretch.follows_gap:
                    raise ConnectionAbortedError("the buffer has overrun")
                connection.sendall(_sampled(stretch, self._wiring, period_ns, unit))


def _obey(words: list[str], settings: dict[str, int]) -> str:
    match words:
        case ["version"]:
            return "BeagleLogic 1.0 (simulated)"
        case [name] if name in settings:
            return str(settings[name])
        case [name, value] if name in settings and value.isdecimal():
            if name != "samplerate" or 0 < int(value) <= _CLOCK_HZ:
                settings[name] = int(value)
                return "OK"
    return "ERR"


def _sampled(stretch: Stretch, wiring: Sequence[str], period_ns: int, unit: int) -> bytes:
    """A sample for each multiple of the period, so a pulse between two of them goes unseen."""
    masks = {pin: sum(1 << bit for bit, on in enumerate(wiring) if on == pin) for pin in wiring}
    word = sum(mask for pin, mask in masks.items() if stretch.levels[pin])
    samples, taken = bytearray(), -(-stretch.start_ns // period_ns)
    for time_ns, pin, is_high in [*stretch.edges, (stretch.end_ns, "", False)]:
        due = max(-(-time_ns // period_ns), taken)
        samples += word.to_bytes(unit, "little") * (due - taken)
        taken, mask = due, masks.get(pin, 0)
        word = word | mask if is_high else word & ~mask
    return bytes(samples)
