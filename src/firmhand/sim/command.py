"""`firmhand sim`. The simulator itself is imported only when the command runs."""

import contextlib
import json
import os
import signal
import sys
from collections.abc import Callable
from pathlib import Path

import click

from firmhand.sim.boards import BOARDS, BUILT_IN
from firmhand.sim.errors import SimulatorError

_PORT = click.IntRange(0, 65535)
_ANNOUNCEMENT = """\
Simulating {board} until you press Ctrl-C. Put this in firmhand.toml:

[boards.sim]
chip = "{chip}"
probe = "{probe}"
console = "{console}"

To watch it or inject faults: python -m firmhand.sim.control {control} state"""


@click.command()
@click.option(
    "--board",
    type=click.Choice(list(BOARDS), case_sensitive=False),
    default=BUILT_IN.name,
    show_default=True,
    help="The default is built in; the others need QEMU.",
)
@click.option("--elf", type=click.Path(path_type=Path), help="Firmware to load and start.")
@click.option(
    "--port", type=_PORT, default=0, help="The probe's TCP port; any free one by default."
)
@click.option("--console-port", type=_PORT, default=0, help="The UART's TCP port, likewise.")
@click.option(
    "--packet-size",
    type=click.IntRange(64, 1024),
    default=64,
    show_default=True,
    help="Bytes in a probe packet: 64 as on full-speed USB, 512 as on high-speed.",
)
@click.option("--json", "as_json", is_flag=True, help="Print the addresses as one line of JSON.")
@click.option("--until-stdin-closes", is_flag=True, help="End with the program that started it.")
def sim(
    board: str,
    elf: Path | None,
    port: int,
    console_port: int,
    packet_size: int,
    as_json: bool,
    until_stdin_closes: bool,
) -> None:
    """Run a simulated board behind a virtual debug probe."""
    from firmhand.sim.listener import in_background
    from firmhand.sim.simulator import open_simulator

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with (
            contextlib.suppress(KeyboardInterrupt),
            open_simulator(BOARDS[board], elf, port, console_port, packet_size) as simulator,
        ):
            addresses = simulator.addresses
            for_people = _ANNOUNCEMENT.format(board=board, **addresses)
            click.echo(json.dumps(addresses) if as_json else for_people)
            if until_stdin_closes:
                in_background(_when_stdin_closes, simulator.stop)
            simulator.run()
    except (SimulatorError, OSError) as error:
        raise click.ClickException(str(error)) from error


def _when_stdin_closes(action: Callable[[], None]) -> None:
    # Unbuffered, because a thread that holds the buffer's lock aborts Python as it exits.
    while os.read(sys.stdin.fileno(), 4096):
        pass
    action()
