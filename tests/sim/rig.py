"""What the simulator's tests share: plain pyOCD, the console, and the program to be debugged."""

import contextlib
import enum
import socket
import time

from elftools.elf.elffile import ELFFile
from pyocd.core.session import Session
from pyocd.probe.aggregator import DebugProbeAggregator

from tests.support.sims import simulator
from tests.support.toolchain import build_firmware

DHCSR = 0xE000_EDF0
TIMEOUT_S = 30
Request = enum.IntEnum("Request", "FAULT LOCK_UP SLEEP SPIN DROP_PRIVILEGE RESET TICK BREAK")


def eventually(condition):
    deadline = time.monotonic() + TIMEOUT_S
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.005)


def probes(unique_id=None):
    found = DebugProbeAggregator.get_all_connected_probes(unique_id or "sim:")
    return [probe for probe in found if probe.unique_id.startswith("sim:")]


@contextlib.contextmanager
def attached(sim, **options):
    """pyOCD's target, with the core left as it was found."""
    (probe,) = probes(sim.probe)
    defaults = {
        "target_override": sim.chip,
        "connect_mode": "attach",
        "no_config": True,
        "hide_programming_progress": True,
        "cache.enable_memory": False,
        "cache.enable_register": False,
    }
    session = Session(probe, options=defaults | options)
    try:
        session.open()
        yield session.target
    finally:
        session.close()


class Terminal:
    def __init__(self, sim):
        host, port = sim.console.removeprefix("tcp://").split(":")
        self.socket = socket.create_connection((host, int(port)), TIMEOUT_S)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.socket.close()

    def until(self, ending):
        """The text before `ending`."""
        text = ""
        while not text.endswith(ending):
            byte = self.socket.recv(1)
            assert byte, f"the console closed after {text!r}"
            text += byte.decode()
        return text.removesuffix(ending)


@contextlib.contextmanager
def case_runner(board, source):
    """Yields a function that runs a case of a program built on sim_checks/cases.h."""
    with simulator(board, build_firmware([source], board)) as sim, Terminal(sim) as terminal:
        terminal.until("ready\n")

        def run(name, typed=""):
            terminal.socket.sendall(f"{name}\n{typed}".encode())
            return terminal.until("ready\n").strip()

        yield run


def debuggee_elf(board):
    return build_firmware(["sim_checks/debuggee.c"], board)


def symbols(elf):
    with elf.open("rb") as stream:
        table = ELFFile(stream).get_section_by_name(".symtab")
        return {symbol.name: symbol["st_value"] & ~1 for symbol in table.iter_symbols()}


@contextlib.contextmanager
def debuggee(board="stm32f103", **options):
    """A simulator on which sim_checks/debuggee.c is counting, with its symbols as `at`."""
    elf = debuggee_elf(board)
    with simulator(board, elf, **options) as sim:
        sim.at = symbols(elf)
        wait_for_counting(sim)
        yield sim


def wait_for_counting(sim):
    before = sim.control.peek_word(sim.at["counter"])
    eventually(lambda: sim.control.peek_word(sim.at["counter"]) not in (0, before))


def ask(sim, request):
    sim.control.poke(sim.at["request"], request.to_bytes(4, "little"))


def wait_for_core(sim, state):
    eventually(lambda: sim.control.state().core == state)
