"""Watch a running simulator and make it misbehave, without using its probe.

From a shell: `python -m firmhand.sim.control --help`.
"""

import json
import socket
from dataclasses import dataclass
from typing import Any, Literal

import click

from firmhand.sim.activity import Action
from firmhand.sim.cable import LOOPBACK
from firmhand.sim.errors import SimulatorError

_TIMEOUT_S = 60


@dataclass(frozen=True)
class State:
    core: Literal["running", "sleeping", "halted", "lockup", "reset"]
    other_cores: list[str]
    pc: int
    resets: int
    """Of every cause, the first power-on included."""
    slices: int
    """How often the built-in board has executed instructions. It stands still while idle."""
    time_s: float
    """The board's own, since the simulator started. On QEMU it counts instructions."""
    injection_waits: bool
    """For its `after_write` or `after_packets`."""
    probe_open: bool
    clock_hz: int
    debug_powered: bool
    debug_enabled: bool
    vector_catch: int
    breakpoints: list[int]
    watchpoints: list[int]


class Control:
    def __init__(self, url: str) -> None:
        """`url` is what the simulator printed: `tcp://127.0.0.1:PORT`."""
        port = url.removeprefix(f"tcp://{LOOPBACK}:")
        if not (port.isdecimal() and int(port) < 1 << 16):
            raise SimulatorError(f"{url!r} is not a control address like tcp://{LOOPBACK}:PORT.")
        self.url = url
        self._port = int(port)

    def packets(self) -> int:
        """How many the probe has received since the simulator started."""
        return int(self.request("packets"))

    def log(self) -> list[Action]:
        """Everything the debugger did since `clear_log`; an error if that was too much to keep."""
        return [Action(*fields) for fields in self.request("log")]

    def clear_log(self) -> None:
        self.request("clear_log")

    def state(self) -> State:
        return State(**self.request("state"))

    def registers(self) -> dict[str, int]:
        return dict(self.request("registers"))

    def peek(self, address: int, length: int) -> bytes:
        return bytes.fromhex(self.request("peek", address=address, length=length))

    def peek_word(self, address: int) -> int:
        return int.from_bytes(self.peek(address, 4), "little")

    def poke(self, address: int, data: bytes) -> None:
        self.request("poke", address=address, hex=data.hex())

    def drive_pin(self, pin: str, high: bool) -> None:
        """Hold an input of the built-in board, such as "PA0", at a level."""
        self.request("drive_pin", pin=pin, high=high)

    def inject(self, **changes: object) -> None:
        """Set fields of `injection.Injections`; the others stay as they are.

        With `after_write` or `after_packets` they wait for that point of the debugger's work.
        """
        self.request("inject", **changes)

    def clear(self) -> None:
        """End every injection, and drop one that waits."""
        self.request("clear")

    def request(self, command: str, /, **arguments: object) -> Any:
        try:
            with socket.create_connection((LOOPBACK, self._port), _TIMEOUT_S) as connection:
                connection.sendall(json.dumps({**arguments, "command": command}).encode() + b"\n")
                with connection.makefile("rb") as lines:
                    reply = json.loads(lines.readline())
        except (OSError, ValueError) as error:
            raise SimulatorError(f"No simulator's controls answer at {self.url}.") from error
        if "error" in reply:
            raise SimulatorError(reply["error"])
        return reply["result"]


def _parse_setting(setting: str) -> tuple[str, object]:
    name, _, text = setting.partition("=")
    if name != "hex" and text.lower().startswith("0x"):
        return name, int(text, 16)
    return name, None if text == "null" else text


@click.command()
@click.argument("url")
@click.argument("command")
@click.argument("settings", nargs=-1, metavar="[NAME=VALUE]...")
def main(url: str, command: str, settings: tuple[str, ...]) -> None:
    """Send COMMAND to the simulator whose control address is URL, and print the result as JSON.

    The commands are packets, log, clear_log, state, registers, peek, poke, drive_pin, inject and
    clear.
    """
    try:
        result = Control(url).request(command, **dict(map(_parse_setting, settings)))
    except (SimulatorError, ValueError) as error:
        raise click.ClickException(str(error)) from error
    click.echo(json.dumps(result))


if __name__ == "__main__":
    main()
