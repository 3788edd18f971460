"""Keep reads away from the registers that they would disturb."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import groupby

from firmhand.firmware.peripherals.effects import read_effect
from firmhand.firmware.peripherals.known_places import (
    CORE_PLACES,
    CORE_SPACE,
    Skipped,
    vendor_places,
)
from firmhand.formats.svd import Device, Named
from firmhand.model.errors import FirmhandError, Unreadable
from firmhand.model.memory import DEVICE_SPACE, Segment, Span, merged
from firmhand.model.target import Memory

WRITE_ONLY = "it is write-only"
_GAP = "the SVD has no register there"
_BY_NAME = "`read_peripheral` reads it when asked by name, under a `write` grant."
_WORD_BYTES = 4
_SLOT_BYTES = 0x400  # the least that a bus gives a peripheral; its registers may repeat in it
_PERIPHERAL_SPACE = Span(0x4000_0000, 0x6000_0000)
_BIT_BAND, _BIT_BAND_BYTES_PER_BYTE = Span(0x4200_0000, 0x4400_0000), 32
_SECURE_BIT = 0x1000_0000
_ATOMIC_FAMILIES, _ATOMIC_SHIFTS = ("rp2",), [0x1000, 0x2000, 0x3000]  # XOR, set and clear


class Refused(Unreadable):
    """By the guard, before the target was asked."""

    def __init__(self, address: int, why: str, next_step: str) -> None:
        super().__init__(address, why)
        self.next_step = next_step


@dataclass(frozen=True)
class Gathered:
    segments: list[Segment]
    skipped: list[Skipped]


@dataclass(frozen=True)
class _Plan:
    reads: list[Span]  # each is a whole register, a run of 32-bit ones, or plain memory
    disturbing: list[Skipped]
    unlisted: list[Skipped]


class Guard:
    """A `Memory` that reads each register at its own width, and refuses what it must not touch."""

    def __init__(self, device: Callable[[], Device | None], chip: str, memory: Memory) -> None:
        """`device` is called only for addresses where the vendor's peripherals can be."""
        self._device, self._chip, self._memory = device, chip.lower(), memory

    def read(self, address: int, length: int) -> bytes:
        wanted = Span.at(address, length)
        if not touches_devices(wanted):
            return self._memory.read(address, length)
        parts = (self._read(span) for span in self._checked(wanted).reads)
        return b"".join(part.slice(part.span.overlap(wanted) or wanted) for part in parts)

    def check(self, span: Span) -> None:
        """Raises `Unreadable` unless all of it may be read."""
        if touches_devices(span):
            self._checked(span)

    def disturbing(self, span: Span) -> list[Skipped]:
        return self._plan(span).disturbing

    def gather(self, wanted: Span, read: Callable[[Span], bytes] | None = None) -> Gathered:
        """As much of it as may and can be read. With `read`, by that and in no wider access."""
        plan = self._plan(wanted)
        segments, skipped = [], [*plan.disturbing, *plan.unlisted]
        pending = [span.overlap(wanted) or span for span in plan.reads] if read else plan.reads
        pending.reverse()
        while pending:
            span = pending.pop()
            try:
                segment = Segment(span.start, read(span)) if read else self._read(span)
            except Unreadable as error:
                # A fault in a run of registers does not say which of them it was.
                parts = self._registers_of(span)
                if len(parts) > 1:
                    pending += reversed(parts)
                else:
                    skipped.append(Skipped(span, self._name_at(span), error.why))
            else:
                part = span.overlap(wanted) or span
                segments.append(Segment(part.start, segment.slice(part)))
        return Gathered(segments, sorted(skipped, key=lambda each: each.span))

    def _read(self, span: Span) -> Segment:
        return Segment(span.start, self._memory.read(span.start, span.length))

    def _checked(self, span: Span) -> _Plan:
        try:
            plan = self._plan(span)
        except FirmhandError as error:
            if error.code != "bad_svd":
                raise
            why = f"it may not be safe. {error.seen.removesuffix('.')}"
            raise Refused(span.start, why, error.next_step) from None
        for skipped in (*plan.disturbing, *plan.unlisted):
            why = f"it is {skipped.name}, and {skipped.why}" if skipped.name else skipped.why
            is_by_name = skipped in plan.disturbing and skipped not in CORE_PLACES
            raise Refused(max(skipped.span.start, span.start), why, _BY_NAME if is_by_name else "")
        return plan

    def _plan(self, span: Span) -> _Plan:
        device = self._device() if needs_svd(span) else None
        disturbing = [each for each in CORE_PLACES if each.span.overlap(span)]
        if needs_svd(span):
            disturbing += self._vendor_disturbing(device, span)
        forbidden = [each.span for each in disturbing]
        if device is None or not device.registers_in(_slots(span)):
            return _Plan(list(span.without(forbidden)), disturbing, [])
        registers = device.registers_in(span)
        units = _units([n for n in registers if n.register.is_readable], forbidden)
        rest = list(span.without([*forbidden, *units]))
        if span.length <= _WORD_BYTES:  # SVDs have omissions, and this is no sweep
            return _Plan(sorted([*units, *rest]), disturbing, [])
        write_only = [
            Skipped(named.register.span, str(named), WRITE_ONLY)
            for named in _first_at_each_address(registers)
            if not named.register.is_readable and any(map(named.register.span.overlap, rest))
        ]
        named = [each.span for each in write_only]
        gaps = [Skipped(gap, "", _GAP) for part in rest for gap in part.without(named)]
        unlisted = sorted([*write_only, *gaps], key=lambda each: each.span)
        return _Plan(list(_runs(units)), disturbing, unlisted)

    def _vendor_disturbing(self, device: Device | None, span: Span) -> list[Skipped]:
        found = self._declared_disturbing(device, span)
        for original, as_alias in self._originals(span):
            for each in self._declared_disturbing(device, original):
                alias = as_alias(each.span)
                if not (device and device.registers_in(_slots(alias))):
                    found.append(replace(each, span=alias, name=f"an alias of {each.name}"))
        return found

    def _declared_disturbing(self, device: Device | None, span: Span) -> list[Skipped]:
        if device is None:
            return [each for each in vendor_places(self._chip) if each.span.overlap(span)]
        found: dict[Span, Skipped] = {}
        for named in device.registers_in(span):
            register = named.register
            if register.span.start not in CORE_SPACE and (why := read_effect(named, self._memory)):
                found.setdefault(register.span, Skipped(register.span, str(named), why))
        return list(found.values())

    def _originals(self, span: Span) -> Iterator[tuple[Span, Callable[[Span], Span]]]:
        """What `span` reaches if it is an alias, each with the way back."""
        if bits := span.overlap(_BIT_BAND):
            first, last = (
                _PERIPHERAL_SPACE.start + (address - _BIT_BAND.start) // _BIT_BAND_BYTES_PER_BYTE
                for address in (bits.start, bits.end - 1)
            )
            yield Span(first, last + 1), _in_bit_band
        if part := span.overlap(_PERIPHERAL_SPACE):
            shifts = [_SECURE_BIT, -_SECURE_BIT]
            if self._chip.startswith(_ATOMIC_FAMILIES):
                shifts = _ATOMIC_SHIFTS
            for shift in shifts:
                if original := Span.at(part.start - shift, part.length).overlap(_PERIPHERAL_SPACE):
                    yield original, _shifted_by(shift)

    def _registers_of(self, span: Span) -> list[Span]:
        device = self._device() if needs_svd(span) else None
        if device and (registers := device.registers_in(span)):
            return [unit.overlap(span) or unit for unit in _units(registers, [])]
        if span.overlap(CORE_SPACE) and span.length <= _SLOT_BYTES:
            starts = range(span.start, span.end, _WORD_BYTES)
            return [Span(start, min(start + _WORD_BYTES, span.end)) for start in starts]
        return [span]

    def _name_at(self, span: Span) -> str:
        device = self._device() if needs_svd(span) else None
        return str(found[0]) if device and (found := device.registers_in(span)) else ""


def touches_devices(span: Span) -> bool:
    return any(map(span.overlap, DEVICE_SPACE))


def needs_svd(span: Span) -> bool:
    return any(map(touches_devices, span.without([CORE_SPACE])))


def _slots(span: Span) -> Span:
    return Span(span.start & -_SLOT_BYTES, (span.end + _SLOT_BYTES - 1) & -_SLOT_BYTES)


def _shifted_by(shift: int) -> Callable[[Span], Span]:
    return lambda span: Span.at(span.start + shift, span.length)


def _in_bit_band(span: Span) -> Span:
    offset = (span.start - _PERIPHERAL_SPACE.start) * _BIT_BAND_BYTES_PER_BYTE
    return Span.at(_BIT_BAND.start + offset, span.length * _BIT_BAND_BYTES_PER_BYTE)


def _first_at_each_address(registers: list[Named]) -> Iterator[Named]:
    return reversed({named.register.address: named for named in reversed(registers)}.values())


def _units(registers: list[Named], forbidden: list[Span]) -> list[Span]:
    """One access for each register; of those that overlap, the first and widest."""
    units: list[Span] = []
    for span in sorted({n.register.span for n in registers}, key=lambda s: (s.start, -s.end)):
        if (not units or span.start >= units[-1].end) and not any(map(span.overlap, forbidden)):
            units.append(span)
    return units


def _runs(units: list[Span]) -> Iterator[Span]:
    """A probe reads a block by words, so neighbouring words can go in one request."""
    for are_words, run in groupby(units, lambda s: not (s.start | s.length) % _WORD_BYTES):
        spans = list(run)
        yield from merged(spans) if are_words else spans
