"""Register values as fields and names, and as text that stays short."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Self

from firmhand.formats.svd import Field, Peripheral, Register
from firmhand.model.text import count

MAX_TEXT_BYTES = 3600  # leaves room, within 4 KB, for what every answer ends with
_ITEMS_SHOWN = (1024, 32, 24, 16, 12, 8, 6, 4, 2, 1)
_DESCRIPTION_LENGTHS = (400, 120, 60, 30, 0)
_DECIMAL_UP_TO = 9


def number(value: int) -> str:
    return str(value) if value <= _DECIMAL_UP_TO else f"0x{value:x}"


def word(register: Register, value: int) -> str:
    return f"0x{value:0{2 * register.span.length}x}"


def field_text(field: Field, value: int) -> str:
    return f"{number(value)} ({field.names[value]})" if value in field.names else number(value)


def bits(field: Field) -> str:
    high = field.offset + field.width - 1
    return f"[{high}:{field.offset}]" if field.width > 1 else f"[{field.offset}]"


@dataclass(frozen=True)
class FieldValue:
    name: str
    offset: int
    width: int
    value: int | None
    value_name: str | None
    differs_from_reset: bool

    @classmethod
    def of(cls, register: Register, field: Field, content: int | None) -> Self:
        value = None if content is None else field.of(content)
        name = None if value is None else field.names.get(value)
        differs = bool(changed_bits(register, content) & field.mask)
        return cls(field.name, field.offset, field.width, value, name, differs)


@dataclass(frozen=True)
class RegisterValue:
    name: str
    address: int
    size: int
    access: str
    value: int | None  # None where it was not read
    reset_value: int | None
    differs_from_reset: bool
    fields: list[FieldValue]

    @classmethod
    def of(cls, register: Register, content: int | None, fields: Iterable[Field]) -> Self:
        return cls(
            register.name,
            register.address,
            register.size,
            register.access,
            content,
            register.reset_value if register.reset_mask else None,
            bool(changed_bits(register, content)),
            [FieldValue.of(register, field, content) for field in fields],
        )


def changed_bits(register: Register, content: int | None) -> int:
    return 0 if content is None else (content ^ register.reset_value) & register.reset_mask


def changed_fields(register: Register, content: int | None) -> list[Field]:
    return [field for field in register.fields if field.mask & changed_bits(register, content)]


def fitted(render: Callable[[int], Iterable[str]], limits: Sequence[int]) -> list[str]:
    """The lines for the first of the limits that makes them fit, or else cut short."""
    for limit in limits:
        lines = list(render(limit))
        if len("\n".join(lines).encode()) <= MAX_TEXT_BYTES:
            return lines
    kept = "\n".join(lines).encode()[:MAX_TEXT_BYTES].decode(errors="ignore").splitlines()[:-1]
    return [*kept, f"({count(len(lines) - len(kept), 'more line')}: name one part to see it)"]


def some(items: Sequence[str], limit: int, between: str = ", ") -> str:
    more = [f"and {len(items) - limit:,} more"] if len(items) > limit else []
    return between.join([*items[:limit], *more])


def peripheral_lines(
    heading: Sequence[str], contents: Sequence[tuple[Register, int]], unread: dict[str, list[str]]
) -> list[str]:
    """`unread` has the names of the other registers, by the reason."""
    changed = [each for each in contents if changed_bits(*each)]
    same = [each for each in contents if not changed_bits(*each)]
    known = [each for each in same if each[0].reset_mask]
    groups = {
        "As after reset": [f"{r.name}={number(value)}" for r, value in known if value],
        "Zero, as after reset": [r.name for r, value in known if not value],
        "With no known reset value": [f"{r.name}={number(v)}" for r, v in same if not r.reset_mask],
        **{f"Not read, since {why}": names for why, names in unread.items()},
    }

    def render(limit: int) -> Iterator[str]:
        yield from heading
        if contents:
            yield "Differs from reset:" if changed else "Nothing differs from reset."
        for register, value in changed:
            fields = [
                f"{field.name}={field_text(field, field.of(value))}"
                for field in changed_fields(register, value)
            ]
            now = f"  {register.name} = {word(register, value)}"
            reset = f"(reset {number(register.reset_value)})"
            yield f"{now} {reset} {some(fields, limit, ' ')}".rstrip()
        yield from (f"{title}: {some(each, 4 * limit)}" for title, each in groups.items() if each)

    return fitted(render, _ITEMS_SHOWN)


def layout_lines(heading: Sequence[str], peripheral: Peripheral) -> list[str]:
    def render(limit: int) -> Iterator[str]:
        yield from heading
        for register in peripheral.registers:
            access = "" if register.access == "read-write" else f" {register.access}"
            fields = some([f"{field.name}{bits(field)}" for field in register.fields], limit, " ")
            yield f"  0x{register.address:08x} {register.name}{access}: {fields}".removesuffix(": ")

    return fitted(render, _ITEMS_SHOWN)


def field_lines(
    heading: Sequence[str], register: Register, fields: Sequence[Field], content: int | None
) -> list[str]:
    """Those that differ from reset come first. With no content, each lists its named values."""
    changed = changed_fields(register, content)

    def render(length: int) -> Iterator[str]:
        yield from heading
        for field in sorted(fields, key=lambda field: field not in changed):
            line = f"  {field.name}{bits(field)}"
            if content is not None:
                line += f" = {field_text(field, field.of(content))}"
            if field in changed:
                line += f", reset {field_text(field, field.of(register.reset_value))}"
            if field.access != register.access:
                line += f", {field.access}"
            if length and (content is None or len(fields) == 1) and (named := choices(field)):
                line += f" {{{some(named, length // 4)}}}"
            yield f"{line}  {brief(field.description, length)}".rstrip()

    return fitted(render, _DESCRIPTION_LENGTHS)


def choices(field: Field) -> list[str]:
    names = dict.fromkeys([*field.names.items(), *field.write_names.items()])
    return [f"{number(value)}={name}" for value, name in names]


def brief(description: str, length: int) -> str:
    return (
        description if len(description) <= length else f"{description[:length]}..." * (length > 0)
    )


def index_lines(heading: Sequence[str], peripherals: Sequence[Peripheral]) -> list[str]:
    ordered = sorted(peripherals, key=lambda peripheral: peripheral.base)
    with_bases = [f"{each.name} 0x{each.base:08x}" for each in ordered]
    if len(", ".join(with_bases)) > MAX_TEXT_BYTES:
        return [*heading, some(sorted(each.name for each in peripherals), _ITEMS_SHOWN[0], " ")]
    return [*heading, ", ".join(with_bases)]
