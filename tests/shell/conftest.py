import contextlib

import pytest

from tests.support.labs import board_table
from tests.support.shells import LocalConsole


@pytest.fixture
def disk(tmp_path):
    (tmp_path / "disk").mkdir()
    return tmp_path / "disk"


@pytest.fixture
def attach(lab, disk):
    """Start a program on a terminal, as the lab's one board, and listen to it."""

    def start(program, environment=None, **settings):
        console = LocalConsole(program, disk, **(environment or {}))
        stack.callback(console.close)
        lab.write(board_table(console=console.address, linux=True, **settings))
        lab.allowed = {"write"}
        return console

    with contextlib.ExitStack() as stack:
        yield start
