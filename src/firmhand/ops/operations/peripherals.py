"""read_peripheral"""

from contextlib import suppress
from dataclasses import dataclass, field
from typing import Annotated

from pydantic import Field

from firmhand.bench.dumps.store import SavedMemory
from firmhand.config.values import parse_address
from firmhand.firmware.peripherals import Peripherals, decoding
from firmhand.firmware.peripherals.decoding import RegisterValue
from firmhand.firmware.peripherals.guard import WRITE_ONLY
from firmhand.firmware.peripherals.naming import unknown_register
from firmhand.formats.svd import Device, Named, Peripheral, Register
from firmhand.model.effects import Effect
from firmhand.model.errors import FirmhandError, Unreadable
from firmhand.model.groups import MCU
from firmhand.model.memory import MemoryMap, Span
from firmhand.model.text import count, printable
from firmhand.ops.arguments import doc
from firmhand.ops.mcu.reading import read_despite_effect, why_silent, zeros_of_sleep
from firmhand.ops.registry import Result, operation
from firmhand.ops.subject import Subject

_DESCRIPTION_LENGTH = 200
_INTERRUPTS_NAMED = 8


@dataclass(frozen=True)
class Listed:
    name: str
    base: int


@dataclass(frozen=True)
class Unread:
    name: str
    why: str


@dataclass(frozen=True)
class PeripheralRead(Result):
    svd: str
    name: str | None
    lines: list[str]
    value: int | None = None  # of a register or a field
    peripherals: list[Listed] = field(default_factory=list)
    # In a whole peripheral that was read, each has only the fields that differ from reset.
    registers: list[RegisterValue] = field(default_factory=list)
    skipped: list[Unread] = field(default_factory=list)

    def text(self) -> str:
        return "\n".join(self.lines)


@operation(Effect.READ, groups=MCU)
def read_peripheral(
    subject: Subject,
    name: Annotated[
        Annotated[str, Field(max_length=400)] | None,
        doc("RCC, RCC.CR or RCC.CR.HSEON. Default: list them."),
    ] = None,
    *,
    describe: Annotated[bool, doc("Layout only; needs no probe.")] = False,
) -> PeripheralRead:
    """Decode a peripheral, register or field, also while the core runs. A register that reading
    disturbs is skipped unless named, which needs a write grant."""
    name = (name or "").strip()
    if subject.target:
        subject.target.board.svds.look_again()
    peripherals = subject.peripherals() if name and not describe else None
    device = peripherals.device if peripherals else subject.svd()
    if device is None:
        raise _no_svd(subject)
    if not name:
        return _index(device)
    if peripheral := device.peripheral(name):
        return (
            _whole(subject, peripherals, peripheral) if peripherals else _layout(device, peripheral)
        )
    return _one(subject, device, peripherals, _find(device, name))


def _no_svd(subject: Subject) -> FirmhandError:
    if subject.target is None:
        return FirmhandError(
            "no_svd",
            "The dump was saved without an SVD, so it holds no peripheral registers.",
            "Set `svd` with `configure`, and save another.",
        )
    chip = printable(subject.chip)
    return FirmhandError(
        "no_svd",
        f"pyOCD has no SVD for {chip}." if chip else "The board has neither `chip` nor `svd`.",
        "Give `configure` the vendor's file as svd=PATH, or the part number as `chip` after "
        "`firmhand pack install PART`.",
    )


def _find(device: Device, name: str) -> Named:
    address = parse_address(name)
    at_address = [] if address is None else device.registers_in(Span.at(address, 1))
    if found := device.find(name) or next(iter(at_address), None):
        return found
    raise unknown_register(device, name)


def _index(device: Device) -> PeripheralRead:
    heading = f"{device.file_name} describes {count(len(device.peripherals), 'peripheral')}:"
    return PeripheralRead(
        device.file_name,
        None,
        decoding.index_lines([heading], device.peripherals),
        peripherals=[Listed(each.name, each.base) for each in device.peripherals],
    )


def _title(device: Device, what: str, description: str) -> str:
    about = decoding.brief(description.removesuffix("."), _DESCRIPTION_LENGTH)
    return f"{what}{': ' * bool(about)}{about} (by {device.file_name})"


def _peripheral_title(device: Device, peripheral: Peripheral) -> str:
    return _title(device, f"{peripheral.name} at 0x{peripheral.base:08x}", peripheral.description)


def _layout(device: Device, peripheral: Peripheral) -> PeripheralRead:
    heading = [_peripheral_title(device, peripheral)]
    if interrupts := [f"{each.number} ({each.name})" for each in peripheral.interrupts]:
        heading.append(f"IRQ {decoding.some(interrupts, _INTERRUPTS_NAMED)}")
    return PeripheralRead(
        device.file_name,
        peripheral.name,
        decoding.layout_lines(heading, peripheral),
        registers=[RegisterValue.of(each, None, each.fields) for each in peripheral.registers],
    )


def _whole(subject: Subject, peripherals: Peripherals, peripheral: Peripheral) -> PeripheralRead:
    gathered = peripherals.gather(peripheral)
    memory = SavedMemory(gathered.segments, MemoryMap(), "")
    contents: list[tuple[Register, int]] = []
    skipped: list[Unread] = []
    for register in peripheral.registers:
        span = register.span
        whys = (each.why for each in gathered.skipped if each.span.overlap(span))
        why = next(whys, "it overlaps another register") if register.is_readable else WRITE_ONLY
        with suppress(Unreadable):
            if register.is_readable:
                data = memory.read(span.start, span.length)
                contents.append((register, int.from_bytes(data, "little")))
                continue
        skipped.append(Unread(register.name, why))
    unread: dict[str, list[str]] = {}
    for each in skipped:
        unread.setdefault(each.why, []).append(each.name)
    heading = [_peripheral_title(peripherals.device, peripheral)]
    is_silent = not any(value for _, value in contents)
    reasons = why_silent(subject, peripherals, peripheral) if is_silent else []
    if is_silent and not reasons and any(r.reset_value & r.reset_mask for r, _ in contents):
        heading += zeros_of_sleep(subject) or ["All of it reads as 0: is its clock off?"]
    return PeripheralRead(
        peripherals.device.file_name,
        peripheral.name,
        # Zeros that only show a stopped clock would pass for settings.
        decoding.peripheral_lines([*heading, *reasons], [] if reasons else contents, unread),
        registers=[RegisterValue.of(*each, decoding.changed_fields(*each)) for each in contents],
        skipped=skipped,
    )


def _one(
    subject: Subject, device: Device, peripherals: Peripherals | None, named: Named
) -> PeripheralRead:
    register, whole = named.register, named._replace(field=None)
    fields = [named.field] if named.field else list(register.fields)
    content, notes = None, []
    if peripherals and not register.is_readable:
        notes.append(f"Not read, since {WRITE_ONLY}.")
    elif peripherals:
        data, notes = read_despite_effect(subject, whole)
        content = int.from_bytes(data, "little")
        if not content:
            notes += why_silent(subject, peripherals, named.peripheral)
    facts = [f"at 0x{register.address:08x}", f"{register.size} bits", register.access]
    facts += [f"reset {decoding.word(register, register.reset_value)}"] * bool(register.reset_mask)
    now = "" if content is None else f" = {decoding.word(register, content)}"
    heading = [_title(device, f"{whole}{now} ({', '.join(facts)})", register.description), *notes]
    value = named.field.of(content) if named.field and content is not None else content
    if named.field and value is not None:
        heading.insert(0, f"{named} = {decoding.field_text(named.field, value)}")
    return PeripheralRead(
        device.file_name,
        str(named),
        decoding.field_lines(heading, register, fields, content),
        value,
        registers=[RegisterValue.of(register, content, fields)],
    )
