"""Probe packets to read and to flash, against plain pyOCD."""

import contextlib
import random
import struct
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from benchmarks.peers import programs
from benchmarks.peers.clients import ROUND_TRIP_S, Script
from benchmarks.peers.tables import ms
from tests.support.labs import Lab
from tests.support.sims import simulator

MAX_RATIO = 1.1
READ_RUNS = 5
KIB = 1024
FLASH, RAM = 0x08000000, 0x20000000
PACKET_SIZES = (64, 512)
READS = (4, KIB, 32 * KIB)
IMAGES = (4 * KIB, 16 * KIB, 48 * KIB)
# A vector table, then `cpsid i; wfi; b .-2`: it boots, and leaves the processor to the simulator.
SLEEPER = struct.pack("<II3H", RAM + KIB, FLASH + 9, 0xB672, 0xBF30, 0xE7FD)


class Cost(NamedTuple):
    packets: int
    time_s: float


def metered(sim, work, *arguments):
    packets, started_s = sim.control.packets(), time.perf_counter()
    work(*arguments)
    time_s = time.perf_counter() - started_s
    return Cost(sim.control.packets() - packets, time_s)


class Firmhand:
    def __init__(self, stack, sim):
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        self._lab = stack.enter_context(contextlib.closing(Lab(folder)))
        self._lab.use(sim, allow=["flash"], console=None)

    def connect(self):
        self._lab.connect()

    def read(self, address, length):
        self._lab.read_memory(at=hex(address), length=length)

    def flash(self, path, address):
        self._lab.program_flash(image=path, address=address)


class Pyocd(Script):
    def __init__(self, stack, sim):
        super().__init__(programs.pyocd("python"), "pyocd_alone.py", sim.probe, sim.chip)
        stack.enter_context(self)

    def connect(self):
        self.ask("connect")

    def read(self, address, length):
        self.ask("read", address, length)

    def flash(self, path, address):
        self.ask("flash", str(path), address)


def versions(size):
    """What is flashed, in order, by what the chip then holds."""
    first = SLEEPER + random.Random(size).randbytes(size - len(SLEEPER))
    middle = size // 2 + 1000
    patched = first[:middle] + b"edit" + first[middle + 4 :]
    # A function early in the image grows, so that all after it moves.
    shifted = (patched[: size // 8] + b"more" + patched[size // 8 :])[:size]
    return {
        "a blank chip": first,
        "the same image": first,
        "one word changed": patched,
        "most of it moved": shifted,
    }


def _size(length):
    return f"{length // KIB} KiB" if length >= KIB else f"{length} bytes"


def measure(tool, packet_size, delay_s):
    costs = {}
    with contextlib.ExitStack() as stack:
        image = Path(stack.enter_context(tempfile.TemporaryDirectory()), "image.bin")
        sim = stack.enter_context(simulator(packet_size=packet_size))
        sim.control.inject(delay_s=delay_s)
        client = tool(stack, sim)
        costs["Connect"] = metered(sim, client.connect)
        for length in READS:
            # firmhand also polls the core four times a second, which the least of a few leaves out.
            costs[f"Read {_size(length)}"] = min(
                (metered(sim, client.read, RAM, length) for _ in range(READ_RUNS)),
            )
        for size in IMAGES:
            sim.control.poke(FLASH, b"\xff" * size)
            for name, data in versions(size).items():
                image.write_bytes(data)
                costs[f"Flash {_size(size)}: {name}"] = metered(sim, client.flash, image, FLASH)
                assert sim.control.peek(FLASH, size) == data
    return costs


def run(report):
    over = []
    for packet_size in PACKET_SIZES:
        ours, theirs, ours_slow, theirs_slow = (
            measure(tool, packet_size, delay_s)
            for delay_s in (0, ROUND_TRIP_S)
            for tool in (Firmhand, Pyocd)
        )
        rows = []
        for job in ours:
            plain, slow = ((a[job], b[job]) for a, b in ((ours, theirs), (ours_slow, theirs_slow)))
            rows.append([job, *_packets(*plain), *_packets(*slow), *(ms(c.time_s) for c in slow)])
            # With no delay, most of a flash's packets ask whether the algorithm has finished, and
            # their number tells only of the computer's load.
            if slow[0].packets > MAX_RATIO * slow[1].packets:
                over.append(f"{job} at {packet_size} by {slow[0].packets - slow[1].packets}")
        counts = ["firmhand", "pyOCD", "Ratio"]
        report.table(
            f"Packets of {packet_size} bytes, against pyOCD {programs.PYOCD_VERSION}",
            ["Job", *counts, *(f"{each} +1 ms" for each in counts), "firmhand time", "pyOCD time"],
            rows,
        )
    but = f" (more in: {'; '.join(over)})" if over else ""
    report.target(f"at most {MAX_RATIO} times pyOCD's packets at 1 ms each{but}", not over)


def _packets(ours, theirs):
    return [ours.packets, theirs.packets, f"{ours.packets / theirs.packets:.2f}"]
