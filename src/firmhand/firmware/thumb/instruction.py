"""One Thumb instruction, decoded by Capstone into the few facts that analysis needs."""

import re
from dataclasses import dataclass
from typing import Any

import capstone
from capstone import arm

_FIRST_WIDE_HALFWORD = 0xE800
_REGISTER_ALIASES = {"sb": "r9", "sl": "r10", "fp": "r11", "ip": "r12"}
_TRANSFER = re.compile(r"(?:ldr|str|lda|stl)(?:ex)?s?([bhd]?)t?")
_ITEM_BYTES = {"": 4, "b": 1, "h": 2, "d": 4}
_LISTS_UPWARDS = ("ldm", "stm", "vldmia", "vstmia", "pop", "vpop")
_LISTS_DOWNWARDS = ("ldmdb", "stmdb", "vldmdb", "vstmdb", "push", "vpush")
_STACK_LISTS = ("push", "pop", "vpush", "vpop")


@dataclass(frozen=True)
class Access:
    """A load or a store. It starts at base + offset + (index << shift)."""

    is_store: bool
    base: str
    offset: int
    registers: tuple[str, ...]  # in address order
    item_bytes: int = 4
    writeback: int = 0  # what is added to the base afterwards
    index: str | None = None
    shift: int = 0


@dataclass(frozen=True)
class Instruction:
    address: int
    size: int
    operation: str  # without condition, flag or width suffixes
    text: str
    operands: tuple[str | int | None, ...]  # a register, a constant, or None for anything else
    written: frozenset[str]
    is_conditional: bool
    access: Access | None

    @property
    def end(self) -> int:
        return self.address + self.size

    @property
    def literal_base(self) -> int:
        """What the PC reads as when it addresses data."""
        return (self.address + 4) & ~3

    @property
    def is_call(self) -> bool:
        return self.operation in ("bl", "blx", "blxns")

    @property
    def is_branch(self) -> bool:
        return self.operation in ("b", "cbz", "cbnz")

    @property
    def target(self) -> int | None:
        """Where a direct call or branch goes."""
        last = self.operands[-1] if self.is_call or self.is_branch else None
        return last if isinstance(last, int) else None

    @property
    def target_register(self) -> str | None:
        """The register that an indirect call or jump goes through."""
        indirect = self.operation in ("bx", "bxns", "blx", "blxns")
        return self.operands[0] if indirect and isinstance(self.operands[0], str) else None


def instruction_size(first_halfword: bytes) -> int:
    return 4 if int.from_bytes(first_halfword[:2], "little") >= _FIRST_WIDE_HALFWORD else 2


class Decoder:
    """For one thread at a time."""

    def __init__(self) -> None:
        # Capstone has Armv8-M's acquire and release instructions only in its second mode.
        mode = capstone.CS_MODE_THUMB | capstone.CS_MODE_MCLASS
        self._engines = [
            capstone.Cs(capstone.CS_ARCH_ARM, mode | extra) for extra in (0, capstone.CS_MODE_V8)
        ]
        for engine in self._engines:
            engine.detail = True

    def decode(self, code: bytes, address: int) -> Instruction | None:
        for engine in self._engines:
            for decoded in engine.disasm(code, address, count=1):
                return _simplified(decoded)
        return None


def _simplified(decoded: Any) -> Instruction:
    operation = decoded.insn_name()
    operands = tuple(_operand(decoded, operand) for operand in decoded.operands)
    written = {_name(decoded, register) for register in decoded.regs_access()[1]}
    conditional = decoded.cc not in (arm.ARM_CC_AL, arm.ARM_CC_INVALID) or operation[:2] == "cb"
    return Instruction(
        decoded.address,
        decoded.size,
        operation,
        f"{decoded.mnemonic} {decoded.op_str}".strip(),
        operands,
        # The exception return that ends an SVC puts LR back.
        frozenset(() if operation == "svc" else written),
        conditional,
        _list_access(decoded, operation, operands) or _single_access(decoded, operation, operands),
    )


def _name(decoded: Any, register: int) -> str:
    name: str = decoded.reg_name(register, "")
    return _REGISTER_ALIASES.get(name, name)


def _operand(decoded: Any, operand: Any) -> str | int | None:
    if operand.type == arm.ARM_OP_REG and operand.shift.type == arm.ARM_SFT_INVALID:
        return _name(decoded, operand.reg)
    if operand.type == arm.ARM_OP_IMM:
        return int(operand.imm) & 0xFFFFFFFF
    return None


def _words(operands: tuple[str | int | None, ...]) -> tuple[str, ...]:
    """The registers among the operands, with each double as its two singles."""
    names: list[str] = []
    for name in operands:
        if isinstance(name, str) and name[0] == "d":
            names += [f"s{2 * int(name[1:])}", f"s{2 * int(name[1:]) + 1}"]
        elif isinstance(name, str):
            names.append(name)
    return tuple(names)


def _list_access(
    decoded: Any, operation: str, operands: tuple[str | int | None, ...]
) -> Access | None:
    if operation not in (*_LISTS_UPWARDS, *_LISTS_DOWNWARDS):
        return None
    on_stack = operation in _STACK_LISTS
    base, *registers = _words(("sp", *operands) if on_stack else operands)
    length = 4 * len(registers) * (1 if operation in _LISTS_UPWARDS else -1)
    is_store = "st" in operation or "push" in operation
    writeback = length if on_stack or decoded.writeback else 0
    return Access(is_store, base, min(0, length), tuple(registers), writeback=writeback)


def _single_access(
    decoded: Any, operation: str, operands: tuple[str | int | None, ...]
) -> Access | None:
    transfer = _TRANSFER.fullmatch(operation.removeprefix("v"))
    places = [found for found in decoded.operands if found.type == arm.ARM_OP_MEM]
    if not transfer or not places:
        return None
    place, is_store = places[0], transfer[0].startswith("st")
    after = decoded.operands[-1]
    writeback = after.imm if after.type == arm.ARM_OP_IMM else place.mem.disp
    return Access(
        is_store,
        _name(decoded, place.mem.base),
        place.mem.disp,
        # An exclusive store first names the register that takes its status.
        _words(operands[1:] if is_store and "ex" in operation else operands),
        _ITEM_BYTES[transfer[1]],
        writeback if decoded.writeback else 0,
        _name(decoded, place.mem.index) if place.mem.index else None,
        place.shift.value or place.mem.lshift,
    )
