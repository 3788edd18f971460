"""`firmhand terminal`"""

import contextlib
import json
import re
import sys
import threading

import click

from firmhand import system
from firmhand.cli.options import PROJECT, common
from firmhand.client.connection import connect
from firmhand.client.wire import Wire
from firmhand.config.paths import find_project
from firmhand.model.deadline import TICK_S
from firmhand.model.effects import ACTUATORS, Effect
from firmhand.model.errors import FirmhandError

_LEAVE = b"\x1d"
# Colours and cursor moves pass. These would let a board set the clipboard, the title or a key.
# A terminal passes over control bytes between an escape and what follows it, so those count too.
_COMMAND_STRING = re.compile(rb"\x1b(?![ -OQ-WY-\\`-jl-~])|\xc2[\x90\x98\x9d-\x9f]")
_RESTORE = "\x0f\x1b(B\x1b[0m\x1b[?25h"  # the characters, colours and cursor, after binary output


class Screen:
    def __init__(self) -> None:
        self._held = b""

    def harmless(self, data: bytes) -> bytes:
        data, self._held = self._held + data, b""
        if data.endswith((b"\x1b", b"\xc2")):
            data, self._held = data[:-1], data[-1:]
        return _COMMAND_STRING.sub(b"^[", data)


@click.command(params=[PROJECT])
@click.argument("board", required=False)
def terminal(board: str | None) -> None:
    """Type at a board's console, while logging goes on. For people; Ctrl-] leaves."""
    if not (sys.stdin and sys.stdin.isatty()):
        raise FirmhandError(
            "terminal_needed",
            "`firmhand terminal` is for a person at a terminal, and this is not one.",
            "Use `run-command`, `send-console` and `timeline`.",
        )
    # The person who types is the one who could grant this. A denial still holds.
    greeting = {"name": "terminal", "allow": [Effect.WRITE.value, ACTUATORS]}
    with contextlib.closing(connect(find_project(common().folder), greeting).wire) as wire:
        wire.send(id=1, method="rpc.terminal", params={"board": board})
        opened = _next_message(wire, None)
        click.echo(f"[{opened['board']}: Ctrl-] leaves]", err=True)
        with system.raw_keyboard() as read_keys:
            typing = threading.Thread(target=_type, args=(wire, read_keys), daemon=True)
            typing.start()
            screen = Screen()
            while typing.is_alive():
                if message := _next_message(wire, TICK_S):
                    sys.stdout.buffer.write(screen.harmless(bytes.fromhex(message["hex"])))
                    sys.stdout.buffer.flush()
    click.echo(_RESTORE, nl=False)
    click.echo(err=True)


def _next_message(wire: Wire, timeout_s: float | None) -> dict[str, str]:
    try:
        message = json.loads(wire.receive(timeout_s) or "{}")
    except OSError:
        raise FirmhandError("daemon_lost", "firmhand's daemon has stopped.", changed="") from None
    if "error" in message:
        raise FirmhandError.from_json(message["error"]["data"])
    return dict(message.get("params", {}))


def _type(wire: Wire, read_keys: system.ReadKeys) -> None:
    with contextlib.suppress(OSError):
        while keys := read_keys():
            typed, leave, _ = keys.partition(_LEAVE)
            if typed:
                wire.send(method="input", params={"hex": typed.hex()})
            if leave:
                return
