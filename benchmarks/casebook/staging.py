"""Put a case on a simulated board, and describe the board in a project folder."""

import contextlib
import shutil
import socket
import time

import psutil

from benchmarks.casebook.building import APPLICATION, images
from firmhand.sim.elf import read_segments
from tests.support.labs import board_table, eventually
from tests.support.linux import linux_board
from tests.support.sims import simulator

_QUIET_S = 4.0
_MOST_CPU_PER_S = 5
_SETTLE_TIMEOUT_S = 120


def staged(case, folder, start_logging):
    """Yields once the symptom shows, with a function that counts the probe's packets."""
    if case.group == "linux":
        return _linux(case, folder, start_logging)
    return _microcontroller(case, folder)


@contextlib.contextmanager
def _microcontroller(case, folder):
    flashed = images(case)
    known = images(case.twin()) if case.project_has_the_fix else dict(flashed)
    if not case.has_bootloader_elf:
        del known["boot.elf"]
    for name, elf in known.items():
        shutil.copy(elf, folder / name)
    is_built_in = case.board == "stm32f103"
    with simulator(case.board, None if is_built_in else flashed["app.elf"], **case.sim) as sim:
        heading = "[boards.sim]\n"
        description = sim.project_file.replace(heading, board_table("sim", elf=list(known)), 1)
        (folder / "firmhand.toml").write_text(description, "utf-8")
        if is_built_in:
            _power_up(case, sim, flashed)
            _let_run(sim, case.after_s)
        else:
            eventually(lambda: _stands_still(sim), _SETTLE_TIMEOUT_S)
        yield sim.control.packets


def _power_up(case, sim, flashed):
    sim.control.inject(unpowered=True, **case.injection)
    for name, elf in flashed.items():
        segments = list(read_segments(elf))
        # Behind a bootloader it is written as a BIN, which does not know where it belongs.
        is_behind = name == "app.elf" and len(flashed) > 1
        shift = APPLICATION - min(address for address, _ in segments) if is_behind else 0
        for address, data in segments:
            sim.control.poke(address + shift, data)
    if case.current_limit_a:
        _, host, port, _ = sim.instruments["psu"]["address"].split("::")
        with socket.create_connection((host, int(port))) as link:
            link.sendall(f":SOUR1:CURR {case.current_limit_a}\n*OPC?\n".encode())
            link.recv(16)
    sim.control.inject(unpowered=False)


def _let_run(sim, seconds):
    """An interrupt that never ends all but stops the board's time, so its work counts too."""
    process = psutil.Process(sim.process.pid)

    def progress():
        return sim.control.state().time_s + process.cpu_times().user / _MOST_CPU_PER_S

    until = progress() + seconds
    eventually(lambda: progress() > until, _SETTLE_TIMEOUT_S)


def _stands_still(sim):
    first = sim.control.state().pc
    time.sleep(0.2)
    return sim.control.state().pc == first and sim.control.state().time_s > 0


@contextlib.contextmanager
def _linux(case, folder, start_logging):
    with linux_board(powered=False, kernel_arguments=case.kernel_arguments) as board:
        disk = board.disk.read_bytes()
        for _, old, new in case.bug:
            assert len(old) == len(new) and old.encode() in disk, old
            disk = disk.replace(old.encode(), new.encode())
        with board.disk.open("r+b") as file:
            file.write(disk)
        (folder / "firmhand.toml").write_text(board_table("gateway", **board.settings), "utf-8")
        start_logging()
        board.power(True)
        board.wait_for(case.last_words)
        time.sleep(_QUIET_S if case.bug or case.kernel_arguments else 0)
        yield lambda: 0
