"""read_registers"""

import math
import struct
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Annotated, Literal

from firmhand.bench.mcu.system_registers import start_cycle_counter
from firmhand.config.values import AnyCase
from firmhand.firmware import cycles, mpu, scb
from firmhand.firmware.faults.status import CAUSES, Status
from firmhand.model.effects import Effect
from firmhand.model.groups import MCU
from firmhand.model.target import (
    ARMV8M_REGISTERS,
    FPU_REGISTERS,
    GENERAL_REGISTERS,
    SPECIAL_REGISTERS,
    Stopped,
    read_word,
)
from firmhand.ops.arguments import Commas, bad_argument, doc
from firmhand.ops.mcu.tasks import TaskName, stop_of
from firmhand.ops.registry import Result, operation
from firmhand.ops.subject import Subject

Group = Literal["core", "fpu", "mpu", "fault", "cycles"]
_PER_ROW = 4
_FLOAT_MAX = 3.4028235e38
_CPACR, _FPU_ACCESS = 0xE000ED88, 0xF << 20
_UNPRIVILEGED, _ON_PROCESS_STACK = 1, 2
_FPSCR_FLAGS = {
    0: "invalid operation",
    1: "division by zero",
    2: "overflow",
    3: "underflow",
    4: "inexact",
    7: "denormal input",
}


@dataclass(frozen=True)
class Registers(Result):
    registers: dict[str, int] = field(default_factory=dict)
    floats: dict[str, float | str] = field(default_factory=dict)  # JSON has no NaN or infinity
    mpu_regions: list[mpu.MpuRegion] = field(default_factory=list)
    fault_bits: list[str] = field(default_factory=list)
    absent: list[Group] = field(default_factory=list)
    lines: list[str] = field(default_factory=list)

    def text(self) -> str:
        return "\n".join(self.lines)


@operation(Effect.READ, groups=MCU)
def read_registers(
    subject: Subject,
    groups: Annotated[list[Annotated[Group, AnyCase]] | None, Commas, doc("Default core.")] = None,
    *,
    task: TaskName = None,
) -> Registers:
    """Read and decode a halted core's registers. fault and cycles need no halt."""
    wanted = dict.fromkeys(groups or ["core"])
    result = Registers()
    if task is not None and not wanted.keys() <= _OF_A_TASK.keys():
        raise bad_argument("A task has only the groups core and fpu.", "Leave out `task`.")
    for group, read_from in _OF_A_TASK.items():
        if group in wanted:
            read_from(subject, stop_of(subject, task), result)
    for group, read in _OF_THE_CORE.items():
        if group in wanted:
            read(subject, result)
    return result


def _core(subject: Subject, stop: Stopped, result: Registers) -> None:
    values = _values(stop, (*GENERAL_REGISTERS, *SPECIAL_REGISTERS, *ARMV8M_REGISTERS))
    result.registers.update(values)
    result.lines.extend(_rows([f"{name} 0x{value:08x}" for name, value in values.items()]))
    control, exception = values.get("control", 0), values.get("xpsr", 0) & scb.EXCEPTION_NUMBER
    if exception:
        result.lines.append(f"In the handler of {scb.exception_name(exception)}.")
    elif "control" not in values:
        result.lines.append("In thread mode. Its back end cannot show the other registers here.")
    else:
        stack = "process" if control & _ON_PROCESS_STACK else "main"
        rights = "unprivileged" if control & _UNPRIVILEGED else "privileged"
        result.lines.append(f"In thread mode, {rights}, on the {stack} stack.")


def _fpu(subject: Subject, stop: Stopped, result: Registers) -> None:
    values = _values(stop, FPU_REGISTERS)
    if subject.stopped().register("fpscr") is None:
        _lacks(result, "fpu", "FPU")
        return
    if "fpscr" not in values:
        result.absent.append("fpu")
        result.lines.append("This task has not used the FPU, so it has no registers there.")
        return
    result.registers.update(values)
    fpscr = values.pop("fpscr")
    result.floats.update({name: _as_float(bits) for name, bits in values.items()})
    cells = [
        f"{name} {result.floats[name]} (0x{bits:08x})" for name, bits in values.items() if bits
    ]
    result.lines.extend(_rows(cells))
    if len(cells) < len(values):
        result.lines.append(f"{'The rest' if cells else 'All'} of s0 to s31 are 0.")
    flags = ", ".join(name for bit, name in _FPSCR_FLAGS.items() if fpscr >> bit & 1)
    result.lines.append(f"fpscr 0x{fpscr:08x}" + (f" (flags set: {flags})" if flags else ""))
    if not read_word(stop, _CPACR) & _FPU_ACCESS:
        result.lines.append("The FPU is switched off in CPACR, so any use of it faults.")


def _mpu(subject: Subject, result: Registers) -> None:
    memory = subject.memory
    if not (count := mpu.region_count(memory)):
        _lacks(result, "mpu", "MPU")
        return
    result.mpu_regions.extend(mpu.enabled_regions(memory, subject.mpu_regions()))
    control = result.registers["mpu_ctrl"] = read_word(memory, mpu.MPU_CTRL)
    result.lines.append(
        f"MPU {mpu.describe_control(control)}. "
        f"{len(result.mpu_regions)} of {count} regions are enabled."
    )
    result.lines.extend(map(str, result.mpu_regions))


def _fault(subject: Subject, result: Registers) -> None:
    system = scb.Scb.read(subject.memory)
    read_word(subject.memory, scb.SCB)  # `Scb` takes an unreadable register for a clear one
    active = f"active exception: {scb.exception_name(system.active_exception)}"
    result.registers.update(icsr=system.icsr)
    if system.is_baseline:
        _lacks(result, "fault", "fault status registers; `diagnose` finds a cause without them")
    else:
        status = Status.read(subject.memory, system)
        values = {**status.registers, **status.addresses, "SHCSR": system.shcsr}
        result.registers.update({name.lower(): value for name, value in values.items()})
        result.fault_bits.extend(sorted(status.bits))
        for name, value in values.items():
            bits = ", ".join(sorted(Status({name: value}, {}).bits)) if name.endswith("FSR") else ""
            result.lines.append(f"{name} 0x{value:08x}" + (f" ({bits})" if bits else ""))
        result.lines.extend(f"{c.bit}: {c.summary}" for c in CAUSES if c.bit in status.bits)
    result.lines.append(active if system.active_exception else "No exception is active.")


def _cycles(subject: Subject, result: Registers) -> None:
    memory, target = subject.memory, subject.target
    if not cycles.has_counter(memory):
        _lacks(result, "cycles", "cycle counter")
    elif cycles.is_counting(memory):
        count = result.registers["cyccnt"] = read_word(memory, cycles.DWT_CYCCNT)
        result.lines.append(
            f"cycle counter {count:,} (0x{count:08x}; it wraps, and a halt stops it)"
        )
    elif target is None:
        result.lines.append("The cycle counter was off, so there is no count.")
    else:
        start_cycle_counter(target.mcu.probe)
        result.lines.append(
            "The cycle counter was off, so there is no count. It has been switched on: read it "
            "twice, and subtract."
            if cycles.is_counting(memory)
            else "The cycle counter is off, and does not let itself be switched on."
        )


_OF_A_TASK: dict[Group, Callable[[Subject, Stopped, Registers], None]] = {
    "core": _core,
    "fpu": _fpu,
}
# `cycles` is last, so that a group which fails leaves the counter as it was.
_OF_THE_CORE: dict[Group, Callable[[Subject, Registers], None]] = {
    "mpu": _mpu,
    "fault": _fault,
    "cycles": _cycles,
}


def _lacks(result: Registers, group: Group, what: str) -> None:
    result.absent.append(group)
    result.lines.append(f"This core has no {what}.")


def _values(stop: Stopped, names: tuple[str, ...]) -> dict[str, int]:
    return {name: value for name in names if (value := stop.register(name)) is not None}


def _rows(cells: list[str]) -> list[str]:
    return ["  ".join(cells[at : at + _PER_ROW]) for at in range(0, len(cells), _PER_ROW)]


def _as_float(bits: int) -> float | str:
    """With the fewest digits that give these bits again."""
    packed = bits.to_bytes(4, "little")
    value: float = struct.unpack("<f", packed)[0]
    if not math.isfinite(value):
        return str(value)
    for digits in range(1, 10):
        short = float(f"{value:.{digits}g}")
        if abs(short) <= _FLOAT_MAX and struct.pack("<f", short) == packed:
            return short
    return value
