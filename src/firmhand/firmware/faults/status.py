"""What the bits of CFSR, HFSR and SFSR mean."""

from dataclasses import dataclass
from typing import NamedTuple, Self

from firmhand.firmware import scb
from firmhand.model.target import Memory

_BIT_NAMES = {
    "CFSR": {
        0: "IACCVIOL",
        1: "DACCVIOL",
        3: "MUNSTKERR",
        4: "MSTKERR",
        5: "MLSPERR",
        7: "MMARVALID",
        8: "IBUSERR",
        9: "PRECISERR",
        10: "IMPRECISERR",
        11: "UNSTKERR",
        12: "STKERR",
        13: "LSPERR",
        15: "BFARVALID",
        16: "UNDEFINSTR",
        17: "INVSTATE",
        18: "INVPC",
        19: "NOCP",
        20: "STKOF",
        24: "UNALIGNED",
        25: "DIVBYZERO",
    },
    "HFSR": {1: "VECTTBL", 30: "FORCED", 31: "DEBUGEVT"},
    "SFSR": dict(
        enumerate(
            ("INVEP", "INVIS", "INVER", "AUVIOL", "INVTRAN", "SLSPERR", "SFARVALID", "LSERR"),
        )
    ),
}


class Cause(NamedTuple):
    bit: str
    exception: int  # which takes it, unless it escalates to HardFault
    code: str
    summary: str
    advice: str = ""


_HARD, _MPU, _BUS, _USAGE, _SECURE = scb.FAULTS
_CHANGED_STACK = "A handler changed a stack pointer or the MPU, or a task's saved one is corrupt."
_LAZY = "The stack that an earlier exception reserved for them has overflowed or lost its mapping."

# Where several bits are set, the first here is the likeliest root of the others.
CAUSES = (
    Cause(
        "VECTTBL", _HARD, "vector_table_read", "the vector table could not be read", "Check VTOR."
    ),
    Cause("STKOF", _USAGE, "stack_overflow", "the stack pointer passed its limit"),
    Cause("MSTKERR", _MPU, "stack_overflow", "the MPU refused the exception frame"),
    Cause("STKERR", _BUS, "stack_overflow", "bus error while pushing the exception frame"),
    Cause(
        "MUNSTKERR",
        _MPU,
        "mpu_unstacking",
        "the MPU refused to read the frame on return from an exception",
        _CHANGED_STACK,
    ),
    Cause(
        "UNSTKERR",
        _BUS,
        "bus_error_unstacking",
        "bus error reading the frame on return from an exception",
        _CHANGED_STACK,
    ),
    Cause(
        "INVPC",
        _USAGE,
        "invalid_exception_return",
        "a handler returned with an invalid EXC_RETURN or a corrupt exception frame",
        "Check what the handler does to LR and its stack, and how a new task's frame is built.",
    ),
    Cause("INVIS", _SECURE, "invalid_integrity_signature", "a Secure exception frame is corrupt"),
    Cause("INVER", _SECURE, "invalid_secure_return", "EXC_RETURN names the wrong security state"),
    Cause(
        "INVEP",
        _SECURE,
        "invalid_secure_entry",
        "Non-secure code jumped into Secure code without passing an SG instruction",
        "Call the veneer, and check that the SAU marks it Non-secure callable.",
    ),
    Cause(
        "INVTRAN",
        _SECURE,
        "invalid_security_transition",
        "Secure code jumped to Non-secure memory without BXNS or BLXNS",
    ),
    Cause("AUVIOL", _SECURE, "secure_access_violation", "Non-secure code was refused"),
    Cause("SLSPERR", _SECURE, "secure_lazy_stacking", "the SAU refused the FPU registers", _LAZY),
    Cause("LSERR", _SECURE, "lazy_state_error", "lazy FPU stacking was started or ended wrongly"),
    Cause(
        "MLSPERR", _MPU, "mpu_lazy_stacking", "the MPU refused to stack the FPU registers", _LAZY
    ),
    Cause("LSPERR", _BUS, "bus_error_lazy_stacking", "bus error stacking the FPU registers", _LAZY),
    Cause("IACCVIOL", _MPU, "execute_never", "running code there is forbidden"),
    Cause("IBUSERR", _BUS, "instruction_bus_error", "bus error fetching an instruction"),
    Cause(
        "INVSTATE",
        _USAGE,
        "invalid_state",
        "invalid execution state: the Thumb or IT bits of xPSR are wrong",
    ),
    Cause("DACCVIOL", _MPU, "mpu_violation", "MPU violation"),
    Cause("PRECISERR", _BUS, "precise_bus_error", "precise bus error"),
    Cause("UNALIGNED", _USAGE, "unaligned_access", "unaligned access"),
    Cause("DIVBYZERO", _USAGE, "divide_by_zero", "division by zero"),
    Cause(
        "NOCP",
        _USAGE,
        "no_coprocessor",
        "an FPU or coprocessor instruction ran while that unit is off or absent",
        "Enable the FPU in CPACR before any floating-point code, or build with -mfloat-abi=soft.",
    ),
    Cause("UNDEFINSTR", _USAGE, "undefined_instruction", "undefined instruction"),
    Cause(
        "IMPRECISERR",
        _BUS,
        "imprecise_bus_error",
        "imprecise bus error: a write failed some instructions before this place",
        "On a Cortex-M3 or M4, set ACTLR.DISDEFWBUF (bit 1 of 0xe000e008) to make it precise.",
    ),
    Cause("DEBUGEVT", _HARD, "breakpoint_instruction", "a debug event with no debugger to take it"),
)


@dataclass(frozen=True)
class Status:
    registers: dict[str, int]
    addresses: dict[str, int]  # only those whose valid bit is set

    @classmethod
    def read(cls, memory: Memory, system: scb.Scb) -> Self:
        registers = {"CFSR": system.cfsr, "HFSR": system.hfsr}
        if system.is_armv8m and not system.is_baseline:
            registers["SFSR"] = scb.word_or_none(memory, scb.SFSR) or 0
        bits = cls(registers, {}).bits
        addresses = {
            "MMFAR": system.mmfar if "MMARVALID" in bits else None,
            "BFAR": system.bfar if "BFARVALID" in bits else None,
            "SFAR": scb.word_or_none(memory, scb.SFAR) if "SFARVALID" in bits else None,
        }
        return cls(registers, {name: at for name, at in addresses.items() if at is not None})

    @property
    def bits(self) -> set[str]:
        return {bit for register in self.registers for bit in self._bits_of(register)}

    def causes(self, exception: int) -> list[Cause]:
        """Those that could have led to this exception. Bits stay set until firmware clears them."""
        bits = self.bits
        causes = [cause for cause in CAUSES if cause.bit in bits]
        own = [cause for cause in causes if cause.exception == exception]
        return causes if exception == scb.HARD_FAULT else own

    def evidence(self) -> list[str]:
        # Escalation is the usual way into HardFault, and is news only when it stands alone.
        dull = self.bits > {"FORCED"} and self._bits_of("HFSR") == ["FORCED"]
        return [
            *(
                f"{name} 0x{value:08x} ({', '.join(self._bits_of(name))})"
                for name, value in self.registers.items()
                if value and not (name == "HFSR" and dull)
            ),
            *(f"{name} 0x{address:08x}" for name, address in self.addresses.items()),
        ]

    def _bits_of(self, register: str) -> list[str]:
        value = self.registers[register]
        return [name for bit, name in _BIT_NAMES[register].items() if value >> bit & 1]
