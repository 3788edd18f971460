"""The virtual Linux board, for tests."""

import contextlib
import os
from pathlib import Path

import pytest

from firmhand.sim.errors import SimulatorError
from firmhand.sim.linux.board import POWER, RESET, Setup, open_linux_board
from firmhand.sim.linux.images import System, write_disk
from firmhand.sim.linux.parts import fetch_parts
from firmhand.sim.linux.programs import DEBIAN_PACKAGES
from tests.support.labs import eventually
from tests.support.programs import need, unavailable

CACHE = Path(__file__).parents[2] / ".cache"
BOOT_TIMEOUT_S = 120


def parts():
    for program, package in DEBIAN_PACKAGES.items():
        need(program, package)
    try:
        return fetch_parts(CACHE)
    except SimulatorError as error:
        return unavailable(str(error))


def disk_image(path, **system):
    """A whole disk to flash; `hostname="v2"` tells it from the one that the board came with."""
    write_disk(parts(), System(**system), path)
    return path


class VirtualBoard:
    """Relay channel 1 holds it in reset, 2 powers it, and 3 is its maskrom button."""

    def __init__(self, board):
        self.console, self.relay, self.disk = board.ser2net.url, board.relay.url, board.disk
        self.settings = board.settings
        self.contacts = board.relay.is_on  # by channel
        self.ser2net = board.ser2net  # `kill()` and `start()`
        self.output, self.typed = bytearray(), bytearray()  # all that crossed the wire
        board.uart.output_taps.append(self.output.extend)
        board.uart.input_taps.append(self.typed.extend)
        self._relay = board.relay

    def reset(self):
        self._relay.set(RESET, True)
        self._relay.set(RESET, False)

    def power(self, on):
        self._relay.set(POWER, on)

    def restart_ser2net(self):
        self.ser2net.kill()
        self.ser2net.start()

    def wait_for(self, text, since=0):
        """Watches the wire itself. `since` is an earlier `len(board.output)`."""
        eventually(lambda: self.output.find(text.encode(), since) >= 0, BOOT_TIMEOUT_S)


@contextlib.contextmanager
def linux_board(*, bootdelay=1, protocol="tcp", relay_answers="frames", powered=True, **system):
    """Yields as the board begins to boot. `system` takes the fields of `System`: `shell`,
    `password`, `autologin`, `hostname`, `prompt` and `kernel_arguments`."""
    parts()
    setup = Setup(System(**system), bootdelay, protocol, relay_answers)
    with open_linux_board(setup, CACHE) as opened, pytest.MonkeyPatch.context() as patch:
        board = VirtualBoard(opened)
        if password := setup.system.password:
            variable = f"SIM_PASSWORD_{os.urandom(4).hex()}"
            patch.setenv(variable, password)
            board.settings["login_password_env"] = variable
        board.power(powered)
        yield board
