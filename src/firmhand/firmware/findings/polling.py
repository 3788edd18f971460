"""A core that goes round a small loop, waiting for something in memory to change."""

import functools
import itertools
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace

from firmhand.firmware.findings.exam import Exam
from firmhand.firmware.findings.results import Fact, Finding, Likelihood, Outcome
from firmhand.firmware.scb import word_or_none
from firmhand.firmware.thumb.callers import calls_to
from firmhand.firmware.thumb.code import Code
from firmhand.firmware.thumb.emulation import Load, Machine, Source, Tracked
from firmhand.model.errors import Unreadable
from firmhand.model.memory import is_device
from firmhand.model.target import GENERAL_REGISTERS
from firmhand.model.text import printable

_MAX_LOOP_INSTRUCTIONS = 80
_MAX_STEPS = 1500
_MAX_CALLERS = 32
_MAX_LEAD_IN_BYTES = 4096
_MIN_SHARE_OF_SAMPLES = 0.6  # interrupts take the rest
_SECOND_LOOK_S = 0.3
_SLOWEST_TICK_S = 1.0
_PAPER_STACK = 0x3FFF_0000  # stands for the stack of a running core, which is not known
_SYST_RVR, _NVIC_ISER, _NVIC_WORDS = 0xE000_E014, 0xE000_E100, 8
# Hardware sets these by itself, and soon. Input, by contrast, may be awaited for ever.
_PROMPT_FLAGS = re.compile(r"RDY|READY$|^SWS\d?$|STARTED$|^(RST)?CAL$|^INAK$|^LOCK$|^SB$")
_CLOCK_NAMES = re.compile(
    r"(?i)(uwtick|ticks|^ms|sys_?tick|tick_?count(er)?|millis|uptime_ms|jiffies)$"
)
_IDLE_LOOPS = {"prvIdleTask", "prvCheckTasksWaitingTermination"}
_INPUT_FLAGS = re.compile(r"RX|^IDR|^IN$|^PIN\d")
# Healthy firmware that streams data also spends nearly all of its time on these.
_PACING_FLAGS = re.compile(r"^(TXE|TC|TXIS|EOC|BTF|UIF|\w*(TXD|DATA|VAL)RDY)$")


@dataclass(frozen=True)
class _Loop:
    addresses: frozenset[int]
    polled: frozenset[Source]
    place: int


def stuck_polling(exam: Exam) -> Iterator[Outcome]:
    loop = _find_loop(exam)
    if loop is None or not loop.polled:
        return
    before = {source: _value(exam, source) for source in loop.polled}
    if exam.pause(_SECOND_LOOK_S) and any(_value(exam, s) != was for s, was in before.items()):
        return
    running = {
        each.place.function for at in loop.addresses for each in exam.program.activations(at)
    }
    if running & _IDLE_LOOPS:
        return
    where = exam.program.place(loop.place)
    names = {_name(exam, source): source for source in sorted(loop.polled)}
    waits = " and ".join(f"{name}, which stays {before[s]}" for name, s in names.items())
    reasons = list(filter(None, (_why_in_vain(exam, source) for source in names.values())))
    if not reasons:
        awaited = " and ".join(f"{name} ({before[s]} at each look)" for name, s in names.items())
        yield Fact(f"It is waiting in {where}, polling {awaited}.")
        return
    source = exam.program.source_line(where).text
    seen = sum(pc in loop.addresses for pc in exam.pc_samples)
    yield Finding(
        "stuck_polling",
        Likelihood.LIKELY,
        f"The core is stuck in {where}, polling {waits}",
        (*([source] if source else []), *reasons, f"{seen} of {len(exam.pc_samples)} PC samples"),
        "Find what should set it: an oscillator, a clock gate, an enable bit or an interrupt.",
    )


def polled_addresses(exam: Exam) -> frozenset[int]:
    """Of what the core is waiting for, if it is."""
    loop = _find_loop(exam)
    return frozenset(source.address for source in loop.polled) if loop else frozenset()


def _find_loop(exam: Exam) -> _Loop | None:
    """The loop that the samples lie on, and that memory as it is now would not let it leave."""
    code = Code(exam.memory, exam.program)

    @functools.cache
    def load(address: int, size: int) -> int | None:
        if is_device(address):
            return _read(exam, address, size)
        return None if abs(address - _PAPER_STACK) < 1 << 16 else code.number(address, size)

    def share(loop: _Loop) -> tuple[int, int]:
        return sum(pc in loop.addresses for pc in exam.pc_samples), -len(loop.addresses)

    def best_from(start: Machine) -> _Loop | None:
        best = max(_loops(start, code, load), key=share, default=None)
        if best is None or share(best)[0] < _MIN_SHARE_OF_SAMPLES * len(exam.pc_samples):
            return None
        return replace(best, polled=frozenset(s for s in best.polled if _can_change(exam, s)))

    if stop := exam.stop:
        registers = {name: Tracked(stop.register(name)) for name in GENERAL_REGISTERS}
        return best_from(Machine(registers.pop("pc").number or 0, registers))
    commonest = [pc for pc, _ in Counter(exam.pc_samples).most_common()]
    by_function = {code.function_at(pc): pc for pc in reversed(commonest)}
    found = [loop for pc in by_function.values() if (loop := best_from(_arriving(pc, code, load)))]
    helper = code.function_at(commonest[0]) if commonest else None
    if found or helper is None:
        return max(found, key=share, default=None)
    # Every sample fell in a helper. That tells its caller only if just one would be stuck.
    calls = list(itertools.islice(calls_to(code, helper.start), _MAX_CALLERS + 1))
    found = [loop for call in calls if (loop := best_from(_arriving(call, code, load)))]
    return found[0] if len(found) == 1 and len(calls) <= _MAX_CALLERS else None


def _arriving(pc: int, code: Code, load: Load) -> Machine:
    machine, function = Machine(pc, {"sp": Tracked(_PAPER_STACK)}), code.function_at(pc)
    if function and pc - function.start < _MAX_LEAD_IN_BYTES:
        return _lead_in(replace(machine, pc=function.start), pc, code, load)
    return machine


def _lead_in(machine: Machine, goal: int, code: Code, load: Load) -> Machine:
    """The constants that the code before a loop leaves in registers, taking no branch."""
    address = machine.pc
    while address < goal:
        instruction = None if code.is_literal(address) else code.at(address)
        address = instruction.end if instruction else address + 2
        if (
            instruction is None
            or instruction.is_branch
            or ("pc" in instruction.written and not instruction.is_call)
        ):
            continue
        if instruction.is_call:
            clobbered = dict.fromkeys(("r0", "r1", "r2", "r3", "r12"), Tracked())
            machine = replace(machine, registers=machine.registers | clobbered)
        else:
            machine = machine.executed(instruction, load, in_block=False) or machine
    on_stack = {at: v for at, v in machine.stored.items() if abs(at - _PAPER_STACK) < 1 << 16}
    return Machine(goal, machine.registers, on_stack)


def _loops(start: Machine, code: Code, load: Load) -> Iterator[_Loop]:
    """Twice round: the first lap starts half way, from registers that may be out of date."""
    paths: list[tuple[Machine, tuple[int, ...], int]] = [(start, (), 0)]
    for _ in range(_MAX_STEPS):
        if not paths:
            return
        machine, path, laps = paths.pop()
        if path and machine.pc == start.pc:
            if laps:
                polled = frozenset(
                    s._replace(shift=0) for s in machine.tested if s.address not in machine.stored
                )
                yield _Loop(frozenset(path), polled, _head(path, code))
            else:
                paths.append((replace(machine, tested=frozenset()), (), 1))
        elif len(path) < _MAX_LOOP_INSTRUCTIONS and (instruction := code.at(machine.pc)):
            paths += [
                (after, (*path, machine.pc), laps)
                for after in machine.successors(instruction, load)
            ]


def _head(path: tuple[int, ...], code: Code) -> int:
    """The branch that closes the loop, which is in the user's function and not in a helper."""
    jumps = zip(path, (*path[1:], path[0]), strict=True)
    back = (at for at, to in jumps if to <= at and (found := code.at(at)) and found.is_branch)
    return next(back, path[0])


def _can_change(exam: Exam, source: Source) -> bool:
    """A device's register, or a variable; not a constant, nor a slot of the stack."""
    image = exam.program.image_at(source.address)
    symbol = exam.program.symbol_at(source.address)
    is_variable = image and symbol and not image.constant_bytes(source.address, source.size)
    return is_device(source.address) or bool(is_variable and symbol and symbol.kind == "object")


def _read(exam: Exam, address: int, size: int) -> int | None:
    try:
        return int.from_bytes(exam.memory.read(address, size), "little")
    except Unreadable:
        return None


def _fields(exam: Exam, source: Source) -> list[str]:
    """The peripheral's and the register's names, then those of the polled fields."""
    found = exam.peripherals.register_at(source.address) if exam.peripherals else None
    if found is None:
        return []
    peripheral, register = found
    mask = source.mask << 8 * (source.address - register.address)
    fields = [field.name for field in register.fields if field.mask & mask]
    return [
        peripheral.name,
        register.name,
        *(fields if len(fields) < max(2, len(register.fields)) else []),
    ]


def _name(exam: Exam, source: Source) -> str:
    if names := _fields(exam, source):
        return printable(".".join([*names[:2], *(["|".join(names[2:])] if names[2:] else [])]))
    bits = "" if source.mask == (1 << 8 * source.size) - 1 else f" & 0x{source.mask:x}"
    return (exam.program.symbol_and_offset(source.address) or f"0x{source.address:08x}") + bits


def _value(exam: Exam, source: Source) -> str:
    value = _read(exam, source.address, source.size)
    return "unread" if value is None else str((value & source.mask) // (source.mask & -source.mask))


def _why_in_vain(exam: Exam, source: Source) -> str | None:
    if not is_device(source.address):
        if _nothing_interrupts(exam):
            return "no interrupt is enabled, and SysTick is not set up"
        count = _value(exam, source)
        is_clock = _CLOCK_NAMES.search(_name(exam, source))
        if is_clock and exam.pause(_SLOWEST_TICK_S) and _value(exam, source) == count:
            return "it looks like the tick count, so the tick is off, masked or outranked"
        return None
    names = _fields(exam, source)
    flags = names[2:] or names[1:]
    if any(map(_INPUT_FLAGS.search, flags)):
        return None
    if any(map(_PACING_FLAGS.search, flags)):
        dead = f"all of {printable(names[0])} reads as zero, as it does with its clock off"
        return dead if _is_dead(exam, names[0]) else None
    if any(map(_PROMPT_FLAGS.search, flags)):
        return "hardware that works sets it within milliseconds"
    return None


def _is_dead(exam: Exam, name: str) -> bool:
    assert exam.peripherals
    peripheral = next(each for each in exam.peripherals.device.peripherals if each.name == name)
    return not any(_read(exam, register.address, 4) for register in peripheral.registers)


def _nothing_interrupts(exam: Exam) -> bool:
    """DMA aside, only a handler could then change a variable."""
    if any(word_or_none(exam.memory, _NVIC_ISER + 4 * word) for word in range(_NVIC_WORDS)):
        return False
    return word_or_none(exam.memory, _SYST_RVR) == 0
