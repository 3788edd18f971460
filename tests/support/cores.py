"""`Stopped` for the analysis tests: over a plain pyOCD session, and over values in memory."""

import contextlib
import re
import time
from dataclasses import dataclass, field

from pyocd.core.exceptions import TransferFaultError
from pyocd.core.helpers import ConnectHelper
from pyocd.core.target import Target

from firmhand.firmware.program import Program
from firmhand.formats.elf import ElfFile
from firmhand.model.errors import Unreadable
from tests.support.sims import simulator
from tests.support.toolchain import FIRMWARE, build_firmware

CASES = FIRMWARE / "cases"
BLOCK_BYTES = 64
DHCSR = 0xE000EDF0


def build_case(sources, board, optimise="-O1", flags=(), compiler="gcc"):
    paths = [CASES / name for name in (*sources, "runner.c")]
    return build_firmware(paths, board, optimise, flags, compiler)


def load(*paths):
    return Program([ElfFile.read(path) for path in paths])


def guilty_line(source, mark):
    lines = (CASES / source).read_text().splitlines()
    (number,) = [n for n, text in enumerate(lines, 1) if re.search(rf"guilty: {mark}\b", text)]
    return number


class ProbeStop:
    """One stop of a live core. It reads memory in blocks, and keeps them."""

    def __init__(self, target, dhcsr=0):
        self.target = target
        self.registers = {"dhcsr": dhcsr}
        self.blocks = {}

    def register(self, name):
        if name not in self.registers:
            known = name in self.target.core_registers.by_name
            self.registers[name] = self.target.read_core_register_raw(name) if known else None
        return self.registers[name]

    def read(self, address, length):
        if address >= 0xE0000000:
            return self._fetch(address, length)
        first = address - address % BLOCK_BYTES
        starts = range(first, address + length, BLOCK_BYTES)
        for start in starts:
            if start not in self.blocks:
                self.blocks[start] = self._fetch(start, BLOCK_BYTES)
        return b"".join(self.blocks[start] for start in starts)[address - first :][:length]

    def _fetch(self, address, length):
        try:
            return bytes(self.target.read_memory_block8(address, length))
        except TransferFaultError as error:
            raise Unreadable(address) from error


@dataclass
class MadeStop:
    """A stop that is only what a test has put in it."""

    registers: dict = field(default_factory=dict)
    memory: dict = field(default_factory=dict)  # bytes, by address

    def register(self, name):
        return self.registers.get(name)

    def read(self, address, length):
        try:
            return bytes(self.memory[at] for at in range(address, address + length))
        except KeyError:
            raise Unreadable(address) from None

    def put(self, address, data):
        self.memory.update(enumerate(data, address))

    def put_words(self, address, *words):
        self.put(address, b"".join(word.to_bytes(4, "little") for word in words))


class Rig:
    """A simulated board with a case program on it."""

    def __init__(self, target, elf):
        self.target = target
        self.elf = elf
        self.program = load(elf)

    def address_of(self, name):
        (symbol,) = self.program.symbols_named(name)
        return symbol.address

    def start(self, case):
        self.target.reset_and_halt()
        self.target.write32(self.address_of("chosen_case"), self.address_of(case) | 1)

    def run_until(self, condition):
        """Halt now and then until `condition(stop)` holds, and return that stop."""
        deadline = time.monotonic() + 60
        while True:
            self.target.resume()
            dhcsr = self.target.read32(DHCSR)
            self.target.halt()
            if condition(stop := ProbeStop(self.target, dhcsr)):
                return stop
            assert time.monotonic() < deadline, f"stuck at {stop.register('pc'):#x}"

    def run_into(self, *functions):
        """Run until the core is seen in one of these, which should be loops."""

        def has_arrived(stop):
            symbol = self.program.symbol_at(stop.register("pc"))
            return symbol is not None and symbol.name in functions

        return self.run_until(has_arrived)

    def run_to(self, address):
        self.target.set_breakpoint(address)
        self.target.resume()
        deadline = time.monotonic() + 60
        while self.target.get_state() != Target.State.HALTED:
            assert time.monotonic() < deadline, f"{address:#x} was not reached"
        self.target.remove_breakpoint(address)
        return ProbeStop(self.target)


@contextlib.contextmanager
def attached(sim):
    options = {"connect_mode": "attach", "resume_on_disconnect": False, "no_config": True}
    options |= {"cache.enable_memory": False, "cache.enable_register": False}
    session = ConnectHelper.session_with_chosen_probe(
        blocking=False, unique_id=sim.probe, target_override=sim.chip, options=options
    )
    with session:
        yield session.target


@contextlib.contextmanager
def rig(board, elf):
    with simulator(board, elf=elf) as sim, attached(sim) as target:
        yield Rig(target, elf)
