"""The loads, stores and calls of one function, in terms of constants and its arguments."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from firmhand.firmware.thumb.instruction import Access
from firmhand.firmware.thumb.paths import Step
from firmhand.firmware.thumb.state import Sum, Value, constant_of
from firmhand.model.memory import Span

ARGUMENTS = ("r0", "r1", "r2", "r3")
PERIPHERALS = Span(0x4000_0000, 0x5100_0000)
_NVIC = Span(0xE000_E000, 0xE000_E300)
_MAX_LOOK_BACK = 48
_MAX_OPERATIONS = 5
_MAX_WAIT_BYTES = 24

Operand = Sum | None  # a constant, an argument plus a constant, or unknown


@dataclass
class Summary:
    stores: list[tuple[Sum, list[Operand]]] = field(default_factory=list)  # and the bits they set
    # The offset and the bits of `base->register |= bits`, where the base is computed.
    adrift: list[tuple[int, int]] = field(default_factory=list)
    loads: list[tuple[Sum, Span | None]] = field(default_factory=list)  # and the loop they are in
    kept: list[Sum] = field(default_factory=list)  # values that go into a variable
    calls: list[tuple[int | None, list[Operand]]] = field(default_factory=list)
    # It compares with a peripheral's address, so it has branches for instances that are not used.
    chooses_instance: bool = False


def is_register(address: int | None) -> bool:
    return address is not None and (address in PERIPHERALS or address in _NVIC)


class Reader:
    def __init__(self, steps: dict[int, Step], has_arguments: bool) -> None:
        self._steps = steps
        self._known_registers = (None, *ARGUMENTS) if has_arguments else (None,)
        self._before: dict[int, list[Step]] = defaultdict(list)
        for step in steps.values():
            for address in step.following:
                self._before[address].append(step)
        self._entry = next(iter(steps), None)
        self._conditional = {address for step in steps.values() for address in self._it_block(step)}

    def _it_block(self, step: Step) -> Iterator[int]:
        if step.instruction.operation == "it":
            for _ in step.instruction.text.split()[0][1:]:
                yield step.instruction.end
                step = self._steps.get(step.instruction.end, step)

    def read_into(self, summary: Summary) -> None:
        for step in self._steps.values():
            instruction, state = step.instruction, step.state
            if instruction.is_call or (step.leaves and instruction.is_branch):
                operands = [self._operand(state[name]) for name in ARGUMENTS]
                summary.calls.append((instruction.target, operands))
            elif (access := instruction.access) and access.base != "pc":
                self._read_access(step, access, summary)
            elif instruction.operation == "cmp":
                compared = (constant_of(state[each]) for each in instruction.operands)
                summary.chooses_instance |= any(map(is_register, compared))

    def _read_access(self, step: Step, access: Access, summary: Summary) -> None:
        first, base = _place(step), step.state[access.base]
        if isinstance(base, Sum) and base.register == "sp":
            return
        for item, name in enumerate(access.registers):
            place = self._operand(first and Sum(first.register, first.offset + 4 * item))
            is_fixed = place is not None and is_register(constant_of(place))
            if not access.is_store:
                summary.loads += [(place, self._loop_around(step))] if place else []
                continue
            if place:
                summary.stores.append((place, self._bits(step, name, step)))
            if not is_fixed:
                summary.kept += filter(None, [self._operand(step.state[name])])
                summary.adrift += [
                    (access.offset, b) for b in self._adrift(step, access.base, name)
                ]

    def _adrift(self, store: Step, base: str, name: str) -> list[int]:
        """After `if (instance == TIM2)`, compilers get the address of RCC by adding to it."""
        writers = (each for each in self._origins(store, base) if isinstance(each, Step))
        if not any(each.instruction.operation in ("add", "sub") for each in writers):
            return []
        return list(filter(None, map(constant_of, self._bits(store, name, store))))

    def _operand(self, value: Value) -> Operand:
        return value if isinstance(value, Sum) and value.register in self._known_registers else None

    def _origins(self, step: Step, register: str) -> list[Step | Operand]:
        """For each path that leads here, the last instruction to write a register, or its value."""
        origins: list[Step | Operand] = []
        seen, pending = {step.instruction.address}, [step.instruction.address]
        while pending and len(seen) < _MAX_LOOK_BACK:
            address = pending.pop(0)
            if address == self._entry:
                origins.append(self._operand(Sum(register)))
            for earlier in self._before[address]:
                found = earlier.instruction
                writes = register in found.written or (found.is_call and register in ARGUMENTS)
                origins += [earlier] if writes else []
                if found.address not in seen and (not writes or found.address in self._conditional):
                    seen.add(found.address)
                    pending.append(found.address)
        return origins + [None] * bool(pending or not origins)

    def _bits(
        self, step: Step, operand: str | int | None, store: Step, depth: int = 0
    ) -> list[Operand]:
        """What an operand adds to the bits that the register of `store` has already."""
        as_seen = self._operand(step.state[operand])
        if not isinstance(operand, str) or depth > _MAX_OPERATIONS:
            return [as_seen]
        origins = self._origins(step, operand)
        otherwise = as_seen if len(origins) == 1 else None
        bits: list[Operand] = []
        for origin in origins:
            if not isinstance(origin, Step):
                bits.append(origin or otherwise)
                continue
            operation, operands = origin.instruction.operation, origin.instruction.operands
            if operation in ("mov", "movs", "uxth", "uxtb", "bic"):
                source = operands[-2 if operation == "bic" else -1]
                bits += self._bits(origin, source, store, depth + 1)
            elif operation in ("orr", "and"):
                left, right = (self._bits(origin, each, store, depth + 1) for each in operands[-2:])
                bits += left + right if operation == "orr" or (left and right) else []
            elif not _is_same_place(origin, store):
                bits.append(otherwise)
        return list(dict.fromkeys(bits))

    def _loop_around(self, load: Step) -> Span | None:
        start = address = load.instruction.address
        while (step := self._steps.get(address)) and address < start + _MAX_WAIT_BYTES:
            found, address = step.instruction, step.instruction.end
            if found.is_call or (found.access and found.access.is_store):
                return None
            if found.is_branch and found.target is not None:
                is_tight = found.end - _MAX_WAIT_BYTES <= found.target <= start
                return Span(found.target, found.end) if is_tight else None
        return None


def _place(step: Step) -> Sum | None:
    access = step.instruction.access
    if access is None:
        return None
    base, index = step.state[access.base], step.state[access.index or 0]
    if not (isinstance(base, Sum) and isinstance(index, Sum)) or index.register:
        return None
    return Sum(base.register, base.offset + access.offset + (index.offset << access.shift))


def _is_same_place(load: Step, store: Step) -> bool:
    return _place(store) is not None and _place(load) == _place(store)
