"""Plain pyOCD with its defaults, in its own environment, for transfers.py."""

import json
import sys
from pathlib import Path

from pyocd.core.helpers import ConnectHelper
from pyocd.flash.file_programmer import FileProgrammer

probe, chip = sys.argv[1:]
session = None


def connect():
    global session
    session = ConnectHelper.session_with_chosen_probe(
        blocking=False, unique_id=probe, target_override=chip, connect_mode="attach", no_config=True
    )
    session.open()


def read(address, length):
    return bytes(session.target.read_memory_block8(address, length)).hex()


def flash(path, address):
    """The steps of `pyocd load`, and then the read-back that it lacks."""
    data = Path(path).read_bytes()
    session.target.reset_and_halt()
    FileProgrammer(session, progress=lambda done: None).program(path, base_address=address)
    # Through the access port, since the target's cache would answer for the chip.
    assert bytes(session.target.selected_core.ap.read_memory_block8(address, len(data))) == data
    session.target.reset()


print(json.dumps("started"), flush=True)
for line in sys.stdin:
    name, *arguments = json.loads(line)
    answer = {"connect": connect, "read": read, "flash": flash}[name](*arguments)
    print(json.dumps(answer), flush=True)
session.close()
