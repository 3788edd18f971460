"""Write a peripheral's register, or one field of it."""

from dataclasses import dataclass

from firmhand.config.values import parse_address
from firmhand.firmware.peripherals import Peripherals, decoding, writes
from firmhand.formats.svd import Named
from firmhand.formats.svd.device import WRITE_ONLY_ACCESSES
from firmhand.model.errors import FirmhandError, Unreadable
from firmhand.model.memory import Segment
from firmhand.model.text import printable, suggestion
from firmhand.ops.arguments import bad_argument
from firmhand.ops.call import Target
from firmhand.ops.mcu.reading import why_silent
from firmhand.ops.mcu.writing import WIDEST_ACCESS_BYTES, write_segment
from firmhand.ops.subject import Live

_NOT_KEPT = "It is locked or unclocked, or the hardware or the firmware has changed it since."
_CHOICES_NAMED = 24


@dataclass(frozen=True)
class RegisterWritten:
    old: str | None  # None where it cannot be read, or not without disturbing
    new: str
    is_kept: bool
    note: str


def value_named(named: Named, text: str) -> int | None:
    """A number is itself, though some SVDs give values names such as "10"."""
    if named.field is None or parse_address(text) is not None:
        return None
    for names in (named.field.write_names, named.field.names):
        for value, name in names.items():
            if name.lower() == text.strip().strip('"').lower():
                return value
    return None


def not_a_value(named: Named, text: str) -> FirmhandError:
    names = list(named.field.write_names.values()) if named.field else []
    choices = decoding.choices(named.field) if named.field else []
    return bad_argument(
        f"`{printable(text)}` is not a value of {named}.",
        f"{suggestion(text, names)} Give a number, or one of: "
        f"{decoding.some(choices, _CHOICES_NAMED)}.".strip()
        if choices
        else "Give a number: the SVD names none of its values.",
    )


def write_register(live: Live, named: Named, value: int) -> RegisterWritten:
    register, field = named.register, named.field
    _check_writable(named, value)
    target, peripherals = live.target, live.peripherals()
    assert peripherals
    can_look = register.is_readable and not peripherals.guard.disturbing(register.span)
    if field and register.is_readable and not can_look and (kept := writes.kept_fields(named)):
        raise FirmhandError(
            "not_writable",
            f"Keeping {kept[0].name} as it is would take a read of {named._replace(field=None)}, "
            "which would disturb it.",
            "Write the whole register.",
        )
    before = peripherals.read(register) if can_look else None
    content = value
    if field:
        content = writes.with_field(
            named, value, register.reset_value if before is None else before
        )
    length = register.span.length
    data = content.to_bytes(length, "little")
    write_segment(
        target, Segment(register.address, data), min(length, WIDEST_ACCESS_BYTES), str(named)
    )
    wrote = f"wrote {decoding.word(register, content)} to 0x{register.address:08x}"
    after = _read_back(target, peripherals, named) if can_look else None
    if before is None or after is None or (field and field.access in WRITE_ONLY_ACCESSES):
        return RegisterWritten(None, _shown(named, content), True, f"{wrote}, not read back")
    is_kept = not (after ^ content) & _setting_bits(named)
    if not is_kept:
        reasons = [] if after else why_silent(live, peripherals, named.peripheral)
        wrote += f", but it does not read back so. {' '.join(reasons) or _NOT_KEPT}"
    return RegisterWritten(_shown(named, before), _shown(named, after), is_kept, wrote)


def _check_writable(named: Named, value: int) -> None:
    register, field = named.register, named.field
    accesses = {each.access for each in ([field] if field else register.fields)}
    if (accesses or {register.access}) == {"read-only"}:
        raise FirmhandError("not_writable", f"{named} is read-only.")
    width = field.width if field else register.size
    if not 0 <= value < 1 << width:
        limit = decoding.number((1 << width) - 1)
        raise bad_argument(f"{value} does not fit in {named}, which holds 0 to {limit}.")


def _read_back(target: Target, peripherals: Peripherals, named: Named) -> int | None:
    """The write may have reset the chip, cut the link, or made the register unsafe to read."""
    try:
        return peripherals.read(named.register) if target.board.mcu.state else None
    except Unreadable:
        return None


def _setting_bits(named: Named) -> int:
    """Of those that were asked for, the ones that should read back as they were written."""
    if not named.register.fields:
        return (1 << named.register.size) - 1
    settings = writes.kept_fields(named._replace(field=None))
    mask = 0
    for field in settings:
        mask |= field.mask if named.field in (None, field) else 0
    return mask


def _shown(named: Named, content: int) -> str:
    if named.field:
        return decoding.field_text(named.field, named.field.of(content))
    return decoding.word(named.register, content)
