"""Read a CMSIS-SVD file, after version 1.3 of its schema."""

import functools
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice, product
from pathlib import Path
from typing import Self, TypeVar

from firmhand.formats.svd.device import Device, Field, Interrupt, Peripheral, Register
from firmhand.formats.svd.files import bad_svd, xml_of
from firmhand.formats.svd.tree import MAX_DEPTH, Node, parse_device, parse_number
from firmhand.model.bounds import Unusable, check_count
from firmhand.model.memory import ADDRESS_SPACE
from firmhand.model.text import printable

MAX_ELEMENTS = 250_000  # peripherals, clusters and registers, with arrays unrolled
MAX_FIELDS = 1024  # of one register
MAX_DETAILS = 2_000_000  # fields and named values, of all the registers that are looked into
_MAX_REGISTER_BITS = 1024
_MAX_NAME_LENGTH = 128
_KEPT_DESCRIPTION, _KEPT_ARRAY_DESCRIPTION = 8000, 1000  # each element has a copy of the latter
_MAX_VALUES_OF_A_PATTERN = 256
_BIT_RANGE = re.compile(r"\[\s*(\d{1,4})\s*(?::\s*(\d{1,4})\s*)?\]")
_PATTERN = re.compile(r"(?:#|0b)([01x]{1,64})")
_ACCESSES = {"read": "read-only", "write": "write-only"}  # as some vendors spell them
_LoadFields = Callable[[], tuple[Field, ...]]
_Loaded = TypeVar("_Loaded")


def read_svd(source: bytes | Path, name: str = "") -> Device:
    """Plain, .xz or .zip. `name` is what answers call a file that is given as bytes."""
    reader = _Reader(printable(source.name if isinstance(source, Path) else name))
    return reader.checked(lambda: reader.device(xml_of(source)))


@dataclass(frozen=True)
class _Inherited:
    """What a device, peripheral or cluster says of all the registers in it."""

    size: int = 32
    access: str = "read-write"
    reset_value: int | None = None
    reset_mask: int | None = None

    def within(self, node: Node) -> Self:
        # A mistyped reset value, as in Arm's own Musca files, is not worth losing a chip for.
        value, mask = (parse_number(node.text(tag) or "") for tag in ("resetValue", "resetMask"))
        is_mistyped = value is None and node.text("resetValue")
        return type(self)(
            node.number("size") or self.size,
            _access(node) or self.access,
            self.reset_value if value is None and not is_mistyped else value,
            self.reset_mask if mask is None else mask,
        )


class _Reader:
    def __init__(self, file_name: str) -> None:
        self._file_name = file_name
        self._elements = self._details = 0
        self._members: dict[tuple[Node, _Inherited], tuple[_Inherited, int, _LoadFields]] = {}

    def checked(self, load: Callable[[], _Loaded]) -> _Loaded:
        try:
            return load()
        except Unusable as problem:
            raise bad_svd(self._file_name, problem) from None
        except RecursionError:
            raise bad_svd(self._file_name, "is nested too deeply") from None

    def device(self, xml: bytes) -> Device:
        root = parse_device(xml)
        inherited = _Inherited().within(root)
        peripherals = [
            self._peripheral(node, name, index, offset, inherited)
            for node in self._counted(root.members())
            # Maxim's MAX32665 file has one whose base has a digit too many.
            if node.tag == "peripheral" and node.required("baseAddress") < ADDRESS_SPACE
            for name, index, offset in self._instances(node)
        ]
        if not peripherals:
            raise Unusable("describes no peripheral")
        return Device(printable(root.name), self._file_name, tuple(peripherals), xml)

    def _count(self, elements: int) -> None:
        self._elements += elements
        check_count(self._elements, MAX_ELEMENTS, "registers, clusters, peripherals and interrupts")

    def _counted(self, nodes: list[_Loaded]) -> list[_Loaded]:
        self._count(len(nodes))
        return nodes

    def _instances(self, node: Node) -> Iterator[tuple[str, str, int]]:
        """The node itself has been counted, even as an array of nothing."""
        for position, (name, index, offset) in enumerate(node.instances()):
            self._count(position > 0)
            yield _name(name), index, offset

    def _peripheral(
        self, node: Node, name: str, index: str, offset: int, inherited: _Inherited
    ) -> Peripheral:
        base = node.required("baseAddress") + offset
        interrupts = tuple(
            Interrupt(_name(each.findtext("name", "")), number)
            for each in self._counted(node.element.findall("interrupt"))
            if (number := parse_number(each.findtext("value", ""))) is not None
        )

        def registers() -> tuple[Register, ...]:
            found = self._registers(node, (), base, inherited.within(node))
            return tuple(sorted(found, key=lambda register: register.address))

        group, description = _name(node.text("groupName") or ""), _description(node, index)
        return Peripheral(
            name, group, base, description, interrupts, lambda: self.checked(registers)
        )

    def _registers(
        self, holder: Node, clusters: tuple[str, ...], base: int, outer: _Inherited
    ) -> Iterator[Register]:
        if len(clusters) > MAX_DEPTH:
            raise holder.problem(f"that is nested in more than {MAX_DEPTH} others")
        taken: set[str] = set()
        for node in self._counted(holder.members()):
            inherited, offset_in_holder, fields = self._member(node, outer)
            start = base + offset_in_holder
            for name, index, offset in self._instances(node):
                if name in taken and (group := node.text("alternateGroup")):
                    name = f"{name}_{_name(group)}"
                taken.add(name)
                path, address = (*clusters, name), start + offset
                if node.tag == "cluster":
                    yield from self._registers(node, path, address, inherited)
                elif address + inherited.size // 8 <= ADDRESS_SPACE:
                    yield _register(node, ".".join(path), index, address, inherited, fields)

    def _member(self, node: Node, outer: _Inherited) -> tuple[_Inherited, int, _LoadFields]:
        """Worked out once for all the elements of the arrays and copies that hold it."""
        if (node, outer) not in self._members:
            inherited = outer.within(node)
            fields = self._lazy_fields(node, inherited.access)
            self._members[node, outer] = inherited, node.required("addressOffset"), fields
        return self._members[node, outer]

    def _lazy_fields(self, register: Node, access: str) -> _LoadFields:
        def load() -> tuple[Field, ...]:
            self._count_details(len(members := register.members()))
            nodes = (node for node in members if node.tag == "field")
            every = (each for node in nodes for each in self._fields(node, register, access))
            fields = list(islice(every, MAX_FIELDS + 1))
            if len(fields) > MAX_FIELDS:
                raise register.problem(f"with more than {MAX_FIELDS:,} fields")
            return tuple(sorted(fields, key=lambda field: field.offset))

        shared = functools.cache(load)  # among the elements of an array
        return lambda: self.checked(shared)

    def _count_details(self, details: int) -> None:
        self._details += details
        check_count(self._details, MAX_DETAILS, "fields and named values")

    def _fields(self, node: Node, register: Node, access: str) -> Iterator[Field]:
        low, width = _bits(node)
        if not 0 <= width <= _MAX_REGISTER_BITS or low > _MAX_REGISTER_BITS:
            raise node.problem("whose bits lie in no register")
        on_read, on_write = (self._value_names(node, usage) for usage in ("read", "write"))
        for position, (name, index, offset) in enumerate(node.instances()):
            if offset > _MAX_REGISTER_BITS:
                raise node.problem("whose bits lie in no register")
            self._count_details(position > 0)
            yield Field(
                _name(name),
                low + offset,
                width,
                _access(node) or access,
                node.text("modifiedWriteValues") or register.text("modifiedWriteValues"),
                node.text("readAction"),
                _description(node, index),
                on_read,
                on_write,
            )

    def _value_names(self, field: Node, usage: str) -> dict[int, str]:
        names: dict[int, str] = {}
        self._count_details(len(sets := field.members()))
        for values in sets:
            if usage not in (values.text("usage") or "read-write"):
                continue
            for each in (e for node in values.lineage for e in node.element):
                name = each.tag == "enumeratedValue" and _name(each.findtext("name", ""))
                numbers = list(_values(each.findtext("value", ""))) if name else []
                self._count_details(len(numbers) or 1)
                for number in numbers:
                    names.setdefault(number, name or "")
        return names


def _register(
    node: Node,
    name: str,
    index: str,
    address: int,
    inherited: _Inherited,
    fields: _LoadFields,
) -> Register:
    if inherited.size > _MAX_REGISTER_BITS:
        raise node.problem(f"of {inherited.size} bits")
    bits = (1 << inherited.size) - 1
    mask = bits if inherited.reset_mask is None else inherited.reset_mask & bits
    return Register(
        name,
        address,
        inherited.size,
        inherited.access,
        (inherited.reset_value or 0) & bits,
        0 if inherited.reset_value is None else mask,
        node.text("modifiedWriteValues"),
        _description(node, index),
        node.text("readAction"),
        fields,
    )


def _bits(field: Node) -> tuple[int, int]:
    """The lowest bit and the width, from the first node that gives them in any of three forms."""
    for node in field.lineage:
        if "bitOffset" in node.own_tags:
            width = field.number("bitWidth")
            return field.required("bitOffset"), 1 if width is None else width
        if "lsb" in node.own_tags:
            ends = field.required("lsb"), field.required("msb")
        elif match := _BIT_RANGE.fullmatch(node.own_texts.get("bitRange", "")):
            ends = int(match[1]), int(match[2] or match[1])
        else:
            continue
        return min(ends), max(ends) - min(ends) + 1
    raise field.problem("that does not say which bits it has")


def _values(text: str) -> Iterator[int]:
    """In a binary value, x stands for either digit."""
    if (number := parse_number(text)) is not None:
        yield number
    elif match := _PATTERN.fullmatch(text.strip().lower()):
        choices = product(*("01" if digit == "x" else digit for digit in match[1]))
        yield from (int("".join(each), 2) for each in islice(choices, _MAX_VALUES_OF_A_PATTERN))


def _access(node: Node) -> str | None:
    access = _name(node.text("access") or "").lower()
    return _ACCESSES.get(access, access) or None


@functools.lru_cache(256)
def _name(text: str) -> str:
    return printable(text.strip()[:_MAX_NAME_LENGTH])


def _description(node: Node, index: str) -> str:
    if "%s" in (text := _one_line(node.text("description") or "")) and index:
        return text[:_KEPT_ARRAY_DESCRIPTION].replace("%s", _name(index))[:_KEPT_ARRAY_DESCRIPTION]
    return text


@functools.lru_cache(4096)
def _one_line(text: str) -> str:
    return printable(" ".join(text[:_KEPT_DESCRIPTION].replace("\\n", " ").split()))
