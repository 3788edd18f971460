"""A typed value. Nothing is read from the target until its number or its text is asked for."""

from dataclasses import dataclass, replace
from math import isfinite
from typing import TYPE_CHECKING

from firmhand.firmware.values import display
from firmhand.firmware.values.errors import bad_expression, no_debug_information, optimised_out
from firmhand.firmware.values.storage import Computed, Missing, PointingAt, Storage
from firmhand.firmware.values.types import UNSIGNED, Member, Type
from firmhand.model.errors import FirmhandError
from firmhand.model.text import printable, suggestion

if TYPE_CHECKING:
    from firmhand.firmware.values.scope import Scope

MAX_READ_BYTES = 1 << 20
_MAX_RECORDS_SEARCHED = 256


@dataclass(frozen=True, eq=False)
class Value:
    scope: "Scope"
    type: Type
    storage: Storage
    field_bits: int | None = None  # of a bit field

    @property
    def address(self) -> int | None:
        """None unless it lies in memory. For a bit field, the first byte that holds any of it."""
        if self.field_bits and self.storage.is_in_memory:
            return self.storage.cut(0, self.field_bits)[0].span.start
        return self.storage.address

    @property
    def size(self) -> int:
        """In bytes, from `address`; 0 where the type does not say."""
        if self.field_bits and self.storage.is_in_memory:
            return self.storage.cut(0, self.field_bits)[0].span.length
        return self.type.size or 0

    @property
    def bits(self) -> int:
        return self.field_bits or self.type.bits

    def raw(self) -> int:
        """All its bits, as an unsigned number."""
        if self.bits > 8 * MAX_READ_BYTES:
            raise bad_expression(f"It is larger than {MAX_READ_BYTES:,} bytes.", "Take a part.")
        return self.storage.read(self.scope.memory, self.bits)

    def number(self) -> int | float:
        value = self.decayed()
        if value.type.kind == "unknown":
            raise value.typeless()
        if not value.type.is_number and value.type.kind != "pointer":
            raise bad_expression(f"A `{printable(str(value.type))}` is not a number.")
        return value.type.decode(value.raw(), value.bits)

    def __int__(self) -> int:
        number = self.number()
        if not isfinite(number):
            raise bad_expression(f"{number} has no integer value.")
        return int(number)

    def is_true(self) -> bool:
        return self.number() != 0

    def text(self) -> str:
        """Cut short where it is large. A part that cannot be had says why, in angle brackets."""
        return display.show(self).text

    def with_bytes(self, data: bytes) -> "Value":
        """The same type over other bytes, which stand for the `size` bytes at `address`."""
        content = int.from_bytes(data, "little")
        start = self.storage.pieces[0].offset_bits - 8 * (self.address or 0)
        shift = start if self.field_bits and self.storage.is_in_memory else 0
        storage = Storage.of(Computed(content >> shift))
        return replace(self, storage=Storage(tuple(storage.cut(0, 8 * len(data) - shift))))

    def member(self, name: str) -> "Value":
        """Also through a pointer, and in anonymous members and base classes."""
        record = self.referent()
        record = record.deref() if record.type.kind in ("pointer", "array") else record
        if found := record.find_member(name):
            return found
        spelt = printable(str(record.type))
        if record.type.kind == "unknown":
            raise record.typeless()
        if record.type.has_members and record.type.size is None:
            raise no_debug_information(f"`{spelt}` is declared, but the ELF does not define it.")
        names = [member.name for member in record.type.members if member.name]
        raise bad_expression(f"`{spelt}` has no member `{name}`.", suggestion(name, names))

    def find_member(self, name: str) -> "Value | None":
        """The nearest of that name. Two that are equally near, in different bases, are refused."""
        level: list[Value] = [self]
        searched = 0
        while level and (searched := searched + len(level)) < _MAX_RECORDS_SEARCHED:
            found = [r.field(m) for r in level for m in r.type.members if m.name == name]
            if len({value.storage.pieces for value in found}) > 1:
                raise bad_expression(
                    f"More than one base class has a `{name}`.", "Cast to the one that you mean."
                )
            statics = (self.scope.static_member(record.type, name) for record in level)
            if value := next(iter(found), None) or next(filter(None, statics), None):
                return value
            level = [r.field(m) for r in level for m in r.type.members if m.name is None]
        return None

    def field(self, member: Member) -> "Value":
        if member.locator:
            return Value(self.scope, member.type, self.scope.virtual_base(self, member.locator))
        unit_bytes = member.type.size or 1 if member.bits else 1
        storage = self.storage.part(member.offset_bits, member.bits or member.type.bits, unit_bytes)
        return Value(self.scope, member.type, storage, member.bits)

    def deref(self) -> "Value":
        return self[0]

    def __getitem__(self, index: int) -> "Value":
        value = self.referent()
        if value.type.kind == "function":
            return value
        if value.type.kind == "unknown":
            raise value.typeless()
        if value.type.kind not in ("pointer", "array") or value.type.element.kind == "void":
            raise bad_expression(
                f"A `{printable(str(value.type))}` points to nothing that has a type.",
                "Cast it, as in `*(uint32_t *)0x20000000`.",
            )
        element = value.type.element
        offset_bits = index * 8 * element_bytes(element) if index else 0
        whole = value.storage if value.type.kind == "array" else value._pointed_at()
        return Value(self.scope, element, whole.part(offset_bits, element.bits))

    __iter__ = None  # indexing never ends, so it must not pass for iteration

    def referent(self) -> "Value":
        """What a C++ reference stands for; any other value itself."""
        if self.type.kind != "reference":
            return self
        return Value(self.scope, self.type.element, self._pointed_at())

    def address_of(self) -> "Value":
        value = self.referent()
        if isinstance(missing := value.storage.only, Missing):
            raise missing.why
        if value.field_bits or value.address is None:
            what = "A bit field" if value.field_bits else "It is not in memory, so it"
            raise bad_expression(f"{what} has no address.")
        thumb_bit = value.type.kind == "function"
        return self.scope.constant(value.address | thumb_bit, value.type.pointer())

    def decayed(self) -> "Value":
        """As an operand: an array or a function becomes a pointer."""
        value = self.referent()
        if value.type.kind == "array":
            if value.address is None and not isinstance(value.storage.only, Missing):
                raise optimised_out("the array is not in memory, though its elements may be shown")
            return value[0].address_of()
        return value.address_of() if value.type.kind == "function" else value

    def cast(self, to: Type) -> "Value":
        """As C converts numbers and pointers. Anything else is reinterpreted where it lies."""
        value = self.referent()
        to = to.element if to.kind == "reference" else to.completed
        if to.kind == "pointer" and value.type.kind == "pointer":
            return value._cast_pointer(to)
        if value.type.kind != "unknown" and (to.is_number or to.kind == "pointer"):
            if to.kind == "bool":
                return self.scope.constant(value.is_true(), to)
            return self.scope.constant(value.number() if to.kind == "float" else int(value), to)
        if base := value._base(to):
            return base
        if to.size is None or (value.address is None and to.size != value.size):
            spelt = [printable(str(each)) for each in (value.type, to)]
            raise bad_expression(f"A `{spelt[0]}` cannot be cast to `{spelt[1]}`.")
        return Value(self.scope, to, value.storage)

    def typeless(self) -> FirmhandError:
        size = f", {self.size:,} bytes long" if self.size else ""
        return no_debug_information(
            f"It has no debug information: only a symbol at 0x{self.address or 0:08x}{size}.",
            "Cast it, as in `(uint32_t)name`, or take its address with `&`.",
        )

    def _cast_pointer(self, to: Type) -> "Value":
        """Between a class and one of its bases, C++ moves the pointer."""
        ours, theirs = self.type.element, to.element
        if ours.has_members and theirs.has_members and self.storage.is_plain and self.raw():
            if base := self.deref()._base(theirs):
                return self.scope.constant(base.address or 0, to)
            derived = Value(self.scope, theirs, Storage.at(self.raw()))
            if base := derived._base(ours):
                return self.scope.constant(2 * self.raw() - (base.address or 0), to)
        if not self.storage.is_plain:
            return replace(self, type=to)
        return self.scope.constant(self.raw(), to)

    def _base(self, wanted: Type) -> "Value | None":
        bases = [self.field(member) for member in self.type.members if member.is_base]
        name = wanted.die.qualified_name if wanted.die else None
        for base in bases:
            if name and base.type.die and base.type.die.qualified_name == name:
                return base
            if len(bases) < _MAX_RECORDS_SEARCHED:
                bases += [base.field(member) for member in base.type.members if member.is_base]
        return None

    def _pointed_at(self) -> Storage:
        first, *others = self.storage.cut(0, UNSIGNED.bits)
        if isinstance(first.source, PointingAt) and not others:
            return first.source.target().storage.part(8 * first.source.offset, None)
        address = self.storage.read(self.scope.memory, UNSIGNED.bits)
        return Storage.at(address & ~1 if self.type.element.kind == "function" else address)


def element_bytes(element: Type) -> int:
    """How far a pointer to it steps. As in GNU C, one to void or to a function steps by bytes."""
    if element.kind in ("void", "function", "unknown"):
        return 1
    if element.size is None:
        raise no_debug_information(f"The size of `{printable(str(element))}` is not known.")
    return element.size
