"""Our test firmware, stopped a few calls deep, and ways to damage it."""

import functools
import struct
from dataclasses import dataclass

import unicorn
from unicorn import arm_const

from firmhand.bench.dumps.store import Manifest, SavedElf, SavedMemory
from firmhand.formats.elf import ElfFile
from firmhand.model.memory import MemoryMap, Region, Segment, Span
from firmhand.model.target import GENERAL_REGISTERS
from tests.support.cores import load
from tests.support.toolchain import build_firmware

FLASH, RAM = Span.at(0x0800_0000, 0x4_0000), Span.at(0x2000_0000, 0xC000)
SYSTEM, CPUID = Span.at(0xE000_E000, 0x1000), 0xE000_ED00
PERIPHERALS = Span.at(0x4000_0000, 0x3_0000)
MEMORY_MAP = MemoryMap((Region("flash", "flash", FLASH, 2048), Region("ram", "ram", RAM)))
MAX_PATCHES = 8

_C = ["values/kinds.c", "values/queue.c"]
_OF_C = ["settings", "header", "grid", "*queue", "packet", "cfg->pins[1].trim + 1", "MODE_OFF"]
_OF_CPP = ["pump", "tank", "*chosen", "plant::State::idle", "chosen->instances", "flow"]
_FOR_CPP = ["-fno-exceptions", "-fno-rtti"]
# Sources, options, compiler, the function to stop in, and what to ask there.
_BUILDS = [
    (_C, ["-O2"], "gcc", "queue_put", _OF_C),
    (_C, ["-O1", "-gdwarf-5"], "clang", "queue_put", _OF_C),
    (["values/classes.cpp"], ["-O1", "-gdwarf-3", *_FOR_CPP], "gcc", "plant::measure", _OF_CPP),
]
BUILDS = range(len(_BUILDS))


class Stop(SavedMemory):
    def __init__(self, segments, registers):
        super().__init__(segments, MEMORY_MAP, "there is nothing there")
        self.registers = registers

    def register(self, name):
        return self.registers.get(name)


@dataclass(frozen=True)
class Stopped:
    elf: ElfFile
    stop: Stop
    function: str
    expressions: list[str]

    def manifest(self):
        return (
            Manifest(
                board="dut",
                chip="stm32f103rc",
                saved_at="2025-01-01T00:00:00+00:00",
                run="halted",
                state="halted",
                memory_map=MEMORY_MAP,
                registers=self.stop.registers,
                mpu_regions=[],
                events=["reset"],
                output=["ready"],
                elves=[SavedElf(name="app.elf", modified_s=self.elf.modified_s, patches=[])],
            )
            .model_dump_json()
            .encode()
        )


def stopped(number):
    return _stopped(number % len(_BUILDS))


@functools.cache
def _stopped(number):
    sources, (optimise, *flags), compiler, function, expressions = _BUILDS[number]
    flags += ["-funwind-tables"] if sources is _C else []
    program = load(build_firmware(sources, "stm32f103", optimise, flags, compiler))
    (elf,), (symbol, *_) = program.files, program.symbols_named(function)

    core = unicorn.Uc(unicorn.UC_ARCH_ARM, unicorn.UC_MODE_THUMB | unicorn.UC_MODE_MCLASS)
    for span in (FLASH, RAM, SYSTEM, PERIPHERALS):
        core.mem_map(span.start, span.length)
    core.mem_write(CPUID, struct.pack("<I", 0x411F_C231))
    for segment in elf.load_segments:
        core.mem_write(segment.start, segment.data)
    sp, reset = struct.unpack("<II", core.mem_read(FLASH.start, 8))
    core.reg_write(arm_const.UC_ARM_REG_SP, sp)
    core.emu_start(reset, symbol.address, count=100_000)
    core.emu_start(symbol.address | 1, 0, count=3)

    registers = {
        name: core.reg_read(getattr(arm_const, f"UC_ARM_REG_{name.upper()}"))
        for name in (*GENERAL_REGISTERS, "xpsr", "msp", "psp", "control", "primask")
    }
    assert registers["pc"] in symbol.span
    memory = [Segment(s.start, bytes(core.mem_read(s.start, s.length))) for s in (RAM, SYSTEM)]
    return Stopped(elf, Stop([*elf.load_segments, *memory], registers), function, expressions)


def patched(content, spans, patches):
    """`patches` are threes of bytes: a place within `spans`, and its new value.

    A file of offsets is soon lost whole if bytes are put in or taken out, so inputs are patches.
    """
    content, total = bytearray(content), sum(span.length for span in spans)
    whole = patches[: min(len(patches) // 3, MAX_PATCHES) * 3] if total else b""
    for place, value in struct.iter_unpack("<HB", whole):
        place %= total
        for span in spans:
            if 0 <= place < span.length:
                content[span.start + place] = value
            place -= span.length
    return bytes(content)
