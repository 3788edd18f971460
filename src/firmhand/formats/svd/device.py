"""What an SVD describes, with arrays unrolled and everything inherited filled in."""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, Protocol, TypeVar

from firmhand.model.memory import Span

WRITE_ONLY_ACCESSES = ("write-only", "writeonce")
_NO_BRACKETS = str.maketrans("", "", "[] ")


class _HasName(Protocol):
    @property
    def name(self) -> str: ...


_Item = TypeVar("_Item", bound=_HasName)


def _key(name: str) -> str:
    return name.upper().translate(_NO_BRACKETS)


def _by_key(items: Iterable[_Item]) -> dict[str, _Item]:
    """Where a name is used twice, the first keeps it."""
    return {_key(item.name): item for item in reversed(list(items))}


@dataclass(frozen=True)
class Field:
    name: str
    offset: int
    width: int
    access: str  # as the SVD spells it: "read-write", "read-only", "write-only", ...
    modified_write_values: str | None  # "oneToClear", "zeroToClear", ...
    read_action: str | None
    description: str
    names: Mapping[int, str] = field(compare=False)  # of the values that are read
    write_names: Mapping[int, str] = field(compare=False)

    @property
    def mask(self) -> int:
        """In its place in the register."""
        return ((1 << self.width) - 1) << self.offset

    def of(self, register_value: int) -> int:
        return (register_value & self.mask) >> self.offset


@dataclass(frozen=True)
class Register:
    name: str  # with its clusters, as in "SEQ[1].PTR"
    address: int
    size: int  # in bits
    access: str
    reset_value: int
    reset_mask: int  # the bits whose reset value is known
    modified_write_values: str | None
    description: str
    _read_action: str | None
    _load_fields: Callable[[], tuple[Field, ...]] = field(compare=False, repr=False)

    @cached_property
    def fields(self) -> tuple[Field, ...]:
        """From the lowest bit up."""
        return self._load_fields()

    @property
    def read_action(self) -> str | None:
        """Its own, or that of any of its fields."""
        return self._read_action or next(filter(None, (f.read_action for f in self.fields)), None)

    @property
    def is_readable(self) -> bool:
        if self.access not in WRITE_ONLY_ACCESSES:
            return True
        return any(field.access not in WRITE_ONLY_ACCESSES for field in self.fields)

    @property
    def span(self) -> Span:
        return Span.at(self.address, -(-self.size // 8))

    def field(self, name: str) -> Field | None:
        return self._fields_by_key.get(_key(name))

    @cached_property
    def _fields_by_key(self) -> dict[str, Field]:
        return _by_key(self.fields)


class Interrupt(NamedTuple):
    name: str
    number: int  # 0 is the first after SysTick


@dataclass(frozen=True)
class Peripheral:
    name: str
    group: str  # empty where the SVD gives none
    base: int
    description: str
    interrupts: tuple[Interrupt, ...]
    _load_registers: Callable[[], tuple[Register, ...]] = field(compare=False, repr=False)

    @cached_property
    def registers(self) -> tuple[Register, ...]:
        """By address. Several may share one."""
        return self._load_registers()

    def register(self, name: str) -> Register | None:
        return self._registers_by_key.get(_key(name))

    def short_name(self, register: Register) -> str:
        """CR, for a register that the SVD calls RCC_CR."""
        prefix, _, rest = register.name.partition("_")
        owners = (self.name.upper(), self.group.upper())
        stem = prefix.upper().rstrip("X0123456789")
        is_ours = len(stem) > 1 and any(owner.startswith(stem) for owner in owners)
        return rest if rest and is_ours else register.name

    @cached_property
    def _registers_by_key(self) -> dict[str, Register]:
        short = {_key(self.short_name(each)): each for each in reversed(self.registers)}
        return short | _by_key(self.registers)


class Named(NamedTuple):
    """A register, or one of its fields."""

    peripheral: Peripheral
    register: Register
    field: Field | None = None

    def __str__(self) -> str:
        return ".".join(part.name for part in self if part)


@dataclass(frozen=True, eq=False)
class Device:
    name: str
    file_name: str
    peripherals: tuple[Peripheral, ...] = field(repr=False)
    content: bytes = field(repr=False)  # the XML

    def peripheral(self, name: str) -> Peripheral | None:
        return self._peripherals_by_key.get(_key(name))

    def find(self, path: str) -> Named | None:
        """The register or field that "RCC.CR" or "RCC.CR.HSEON" names, in any letter case."""
        first, _, rest = path.replace("->", ".").partition(".")
        if (peripheral := self.peripheral(first)) is None:
            return None
        if register := peripheral.register(rest):
            return Named(peripheral, register)
        register_name, _, field_name = rest.rpartition(".")
        register = peripheral.register(register_name)
        found = register and register.field(field_name)
        return Named(peripheral, register, found) if register and found else None

    def registers_in(self, span: Span) -> list[Named]:
        """Every register with a byte in it, by address."""
        ordered, longest = self._by_address
        first, last = (
            bisect_left(ordered, address, key=lambda named: named.register.address)
            for address in (span.start - longest, span.end)
        )
        return [named for named in ordered[first:last] if named.register.span.overlap(span)]

    def interrupt_name(self, number: int) -> str | None:
        every = (each for owner in self.peripherals for each in owner.interrupts)
        return next((each.name for each in every if each.number == number), None)

    @cached_property
    def _peripherals_by_key(self) -> dict[str, Peripheral]:
        return _by_key(self.peripherals)

    @cached_property
    def _by_address(self) -> tuple[list[Named], int]:
        every = [Named(owner, each) for owner in self.peripherals for each in owner.registers]
        every.sort(key=lambda named: named.register.address)
        return every, max((named.register.span.length for named in every), default=0)
