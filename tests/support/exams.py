"""`Exam`s of the built-in board, in this process and on a clock of its own; and of bare values."""

import functools
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

from firmhand.firmware.findings import clock
from firmhand.firmware.findings.exam import Exam
from firmhand.firmware.findings.interrupt import checks as interrupt
from firmhand.firmware.findings.peripheral import checks as peripheral
from firmhand.firmware.findings.results import Fact, Finding, NotChecked
from firmhand.firmware.peripherals import Peripherals
from firmhand.firmware.program import Program
from firmhand.firmware.vendors.registers import locate
from firmhand.formats.elf import ElfFile
from firmhand.formats.svd import read_svd
from firmhand.model.errors import Unreadable
from firmhand.model.memory import MemoryMap
from firmhand.model.target import GENERAL_REGISTERS
from firmhand.sim.architecture import HaltReason, Register
from firmhand.sim.boards import BUILT_IN
from firmhand.sim.elf import read_segments
from firmhand.sim.errors import BusError
from firmhand.sim.injection import Injections
from firmhand.sim.stm32f103.chip import Stm32f103
from tests.support.svds import bundled, corpus_svds
from tests.support.toolchain import build_firmware

CRYSTAL_HZ = 8_000_000
_HOST_S_PER_CALL = 200e-6
_MASKS = ("primask", "basepri", "faultmask", "control")


@functools.cache
def device(name):
    """From pyOCD's bundle, or from the corpus as "corpus/NAME"."""
    if not name.startswith("corpus/"):
        return bundled(name)
    return read_svd(next(path for path in corpus_svds() if f"corpus/{path.name}" == name))


def case_firmware(source, case, bug, optimise="-Os", flags=(), compiler="gcc"):
    flags = [f"-DCASE={case}", f"-DBUG={int(bug)}", *flags]
    return build_firmware(f"peripheral_cases/{source}.c", "stm32f103", optimise, flags, compiler)


class Board:
    """It runs only within `run`, and the same way every time."""

    def __init__(self, elf: Path, **injections):
        self.elf, self.output, self.now_s = elf, bytearray(), 0.0
        with self._own_time():
            self.machine = Stm32f103(BUILT_IN, self.output.extend, Injections(**injections))
            for address, data in read_segments(elf):
                self.machine.poke(address, data)
            self.machine.leave_reset()
        self.run(0.03)

    def _own_time(self):
        return patch("firmhand.sim.builtin.cortex_m3.time", self)

    def monotonic(self):
        self.now_s += _HOST_S_PER_CALL
        return self.now_s

    def run(self, seconds):
        until_s = self.now_s + seconds
        with self._own_time():
            while self.now_s < until_s:
                wait_s = self.machine.advance()
                self.now_s = min(until_s, self.now_s + (wait_s or seconds))
        return self.machine.running

    def halt(self):
        self.machine.halt(HaltReason.REQUEST)
        self.run(0.01)

    def read(self, address, length):
        try:
            return self.machine.peek(address, length)
        except BusError:
            raise Unreadable(address) from None

    def word(self, address):
        return int.from_bytes(self.read(address, 4), "little")

    def register(self, name):
        if name in GENERAL_REGISTERS:
            return self.machine.read_register(GENERAL_REGISTERS.index(name))
        if name in _MASKS:
            return self.machine.read_register(Register.SPECIAL) >> 8 * _MASKS.index(name) & 0xFF
        selector = Register.__members__.get(name.upper())
        return None if selector is None else self.machine.read_register(selector)

    def exam(self, **changes):
        is_halted = self.machine.halted
        samples = [self.register("pc") for _ in range(16) if self.run(0.007)]
        exam = _exam(self, "stm32f103rc", device("STM32F103xx.svd"))
        return replace(
            exam,
            **{
                "stop": self if is_halted else None,
                "program": Program([ElfFile.read(self.elf)]),
                "baud": 115200,
                "pc_samples": tuple(samples or [self.register("pc")]),
                "pause": lambda seconds: not is_halted and self.run(seconds),
            }
            | changes,
        )


class Overlay:
    """A chip as after reset, but for some values, which are given by the SVD's own names."""

    def __init__(self, chip, svd, values):
        self.chip, self.device, self.reads = chip, device(svd), []
        self.words = {
            register.address: register.reset_value
            for each in self.device.peripherals
            for register in each.registers
        }
        self.set(values)

    def set(self, values):
        for name, value in values.items():
            if isinstance(name, int):
                self.words[name] = value
                continue
            register, mask = locate(self.device, name)
            self.words[register.address] = self.words[register.address] & ~mask | value * (
                mask & -mask
            )

    def read(self, address, length):
        self.reads.append(address)
        words = (self.words.get(at, 0) for at in range(address, address + length, 4))
        return b"".join(word.to_bytes(4, "little") for word in words)[:length]

    def exam(self, **changes):
        return replace(_exam(self, self.chip, self.device), **changes)


def _exam(memory, chip, svd):
    return Exam(
        memory=memory,
        stop=None,
        program=Program(()),
        memory_map=MemoryMap(()),
        chip=chip,
        peripherals=Peripherals(svd, memory),
        crystal_hz=CRYSTAL_HZ,
        baud=None,
        focus=None,
        is_asked_for=False,
        pc_samples=(),
        resets=(),
        pause=lambda seconds: True,
    )


class Outcomes:
    def __init__(self, exam, modules=(clock, peripheral, interrupt)):
        found = [each for module in modules for check in module.CHECKS for each in check(exam)]
        self.findings = [each for each in found if isinstance(each, Finding)]
        self.codes = [each.code for each in self.findings]
        self.facts = " ".join(each.text for each in found if isinstance(each, Fact))
        self.not_checked = " ".join(
            f"{n.what}: {n.why}" for n in found if isinstance(n, NotChecked)
        )
        self.text = " ".join(" ".join((each.summary, *each.evidence)) for each in self.findings)


def assert_found_and_twin_clean(source, case, code, words, optimise="-Os", prepare=None):
    """`prepare` is done to both boards. The twin must be clean even when it is asked about."""
    buggy, fixed = (Board(case_firmware(source, case, bug, optimise)) for bug in (True, False))
    for board in (buggy, fixed) if prepare else ():
        prepare(board)
    found = Outcomes(buggy.exam())
    assert found.codes == [code], found.text
    assert words in found.text
    assert found.findings[0].next_step
    assert Outcomes(fixed.exam(is_asked_for=True)).findings == []
