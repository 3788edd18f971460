"""Unwinding at every instruction that a program runs, against the calls that it really made."""

import subprocess
from dataclasses import dataclass

import pytest
import unicorn
from unicorn import arm_const

from firmhand.firmware.unwind import unwind
from firmhand.model.errors import Unreadable
from tests.support.cores import build_case, load
from tests.support.programs import need

RAM, RAM_BYTES = 0x20000000, 0x10000
CALLEE_SAVED = [f"r{number}" for number in range(4, 12)]
MAX_INSTRUCTIONS = 12_000


class Emulated:
    def __init__(self, program):
        self.core = unicorn.Uc(unicorn.UC_ARCH_ARM, unicorn.UC_MODE_THUMB | unicorn.UC_MODE_MCLASS)
        self.core.mem_map(0, 0x40000)
        self.core.mem_map(RAM, RAM_BYTES)
        elf = program.files[0]
        for section in elf.sections:
            if section.is_allocated:
                self.core.mem_write(section.span.start, elf.data(section))
        self.core.reg_write(arm_const.UC_ARM_REG_SP, int.from_bytes(self.read(0, 4), "little"))
        self.core.reg_write(arm_const.UC_ARM_REG_LR, 0xFFFFFFFF)

    def read(self, address, length):
        try:
            return bytes(self.core.mem_read(address, length))
        except unicorn.UcError:
            raise Unreadable(address) from None

    def register(self, name):
        return self.core.reg_read(getattr(arm_const, f"UC_ARM_REG_{name.upper()}"))


@dataclass
class Outcome:
    places: int
    wrong: list
    guessed: int
    whole: int


def unwind_everywhere(built, analysed, every=1):
    """Run `built`, and unwind once at each instruction with only what `analysed` knows."""
    stop, seen, callers = Emulated(built), set(), []
    outcome = Outcome(0, [], 0, 0)

    def on_instruction(core, pc, size, _):
        if callers and (pc, stop.register("sp")) == callers[-1][:2]:
            callers.pop()
        if any(pc in helper.span for helper in helpers):
            # GCC's switch helpers for the Cortex-M0 are called, but do not return to the call.
            if any(pc == helper.address for helper in helpers):
                callers.pop()
            return
        if pc not in seen:
            seen.add(pc)
            if len(seen) % every == 0:
                compare(pc)
        code = int.from_bytes(stop.read(pc, size), "little")
        is_bl = size == 4 and code & 0xD000F800 == 0xD000F000
        if is_bl or (size == 2 and code & 0xFF87 == 0x4780):
            callers.append((pc + size, stop.register("sp"), [*map(stop.register, CALLEE_SAVED)]))

    def compare(pc):
        frames = unwind(stop, analysed).frames
        calls = [f.call for f in frames if not f.inlined and not f.call.tail_call][1:]
        truth = callers[::-1]
        outcome.places += 1
        outcome.guessed += any(call.guessed for call in calls)
        outcome.whole += [call.pc for call in calls] == [caller[0] for caller in truth]
        for depth, call in enumerate(calls):
            if not call.guessed:
                true_pc, true_sp, saved = truth[depth] if depth < len(truth) else (0, 0, [])
                found = map(call.registers.register, CALLEE_SAVED)
                lies = [a for a, b in zip(found, saved, strict=False) if a not in (None, b)]
                if (call.pc, call.sp) != (true_pc, true_sp) or lies:
                    outcome.wrong.append(f"{pc:#x} {built.place(pc)}, frame {depth + 1}")
                    return

    helpers = [s for s in built.images[0].symbols if s.name.startswith("__gnu_thumb1_case")]
    stop.core.hook_add(unicorn.UC_HOOK_CODE, on_instruction)
    stop.core.hook_add(unicorn.UC_HOOK_INTR, lambda *_: None)  # the SVC does nothing here
    (start,) = built.symbols_named("healthy")
    stop.core.emu_start(start.address | 1, 0xFFFFFFFE, count=MAX_INSTRUCTIONS)
    return outcome


def without(elf, folder, *options):
    smaller = folder / "smaller.elf"
    subprocess.run([need("arm-none-eabi-objcopy"), *options, elf, smaller], check=True)
    return load(smaller)


@pytest.mark.parametrize(
    ("board", "compiler", "optimise", "flags"),
    [
        ("microbit", "gcc", "-O0", ()),
        ("microbit", "gcc", "-Os", ("-gdwarf-2", "-gstrict-dwarf")),
        ("microbit", "clang", "-O2", ()),
        ("mps2-an385", "gcc", "-O3", ("-gdwarf-4", "-flto")),
        ("mps2-an385", "clang", "-O0", ("-gdwarf-4",)),
        ("mps2-an385", "clang", "-Oz", ()),
    ],
)
def test_no_frame_is_wrong_or_missing(board, compiler, optimise, flags):
    program = load(build_case(["workload.c"], board, optimise, flags, compiler))
    outcome = unwind_everywhere(program, program)
    assert outcome.wrong == []
    assert outcome.whole == outcome.places > 500
    assert outcome.guessed == 0


@pytest.mark.parametrize("flags", [(), ("-funwind-tables",)])
def test_symbols_are_enough_without_debug_information(flags, tmp_path):
    elf = build_case(["workload.c"], "mps2-an385", "-O2", flags)
    outcome = unwind_everywhere(load(elf), without(elf, tmp_path, "--strip-debug"), every=7)
    assert outcome.wrong == []
    assert outcome.whole >= 0.98 * outcome.places


@pytest.mark.parametrize("flags", [(), ("-funwind-tables",)])
def test_a_stripped_elf_marks_whatever_it_is_unsure_of(flags, tmp_path):
    elf = build_case(["workload.c"], "mps2-an385", "-O2", flags)
    outcome = unwind_everywhere(load(elf), without(elf, tmp_path, "--strip-all"), every=7)
    assert outcome.wrong == []
    assert outcome.whole >= 0.6 * outcome.places
