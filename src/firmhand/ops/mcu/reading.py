"""Read a range of a target for an operation: with progress, a deadline and a clear refusal."""

from firmhand.bench.flash.plan import read_flash
from firmhand.firmware.peripherals import Peripherals
from firmhand.firmware.peripherals.guard import Gathered, Refused, needs_svd
from firmhand.firmware.peripherals.known_places import vendor_places
from firmhand.firmware.vendors import family_of
from firmhand.firmware.vendors.registers import Registers
from firmhand.formats.svd import Named, Peripheral
from firmhand.model.effects import Effect
from firmhand.model.errors import FirmhandError, Unreadable
from firmhand.model.events import Kind, Source
from firmhand.model.memory import Segment, Span, is_device
from firmhand.ops.policy.request import Request
from firmhand.ops.subject import Subject

_ASLEEP = (
    "The core is asleep, and some chips then answer every read with zeros: "
    "`halt` it to be sure of these."
)


def read_span(subject: Subject, span: Span, width: int | None = None) -> bytes:
    memory, memory_map, call = subject.memory, subject.memory_map, subject.call
    if subject.target is None:  # what a dump lacks says nothing about the chip
        return memory.read(span.start, span.length)
    if width and is_device(span.start):
        return memory.read_units(span.start, span.length, width)
    try:
        (segment,) = read_flash(
            memory, memory_map, [span], lambda done: call.report("reading", done), call.deadline
        )
    except Unreadable as error:
        if isinstance(error, Refused) or memory_map.region_at(error.address):
            raise
        why = "the bus answers with a fault, so nothing is mapped there or its clock is off"
        raise Unreadable(error.address, why) from None
    subject.target.mcu.probe.confirm()  # before it goes to a file, a script or GDB
    return segment.data


def read_around(subject: Subject, span: Span, width: int | None) -> Gathered:
    """A range among peripherals, without the parts that must not or cannot be read."""

    def read(part: Span) -> bytes:
        subject.call.deadline.check()
        is_whole = width and not (part.start | part.length) % width
        return read_span(subject, part, width if is_whole else None)

    gathered = subject.guard.gather(span, read)
    if not gathered.segments and len(gathered.skipped) == 1:
        return Gathered([Segment(span.start, read(span))], [])  # raises, with the reason
    return gathered


def read_despite_effect(subject: Subject, named: Named) -> tuple[bytes, list[str]]:
    """A register that was asked for by name, and a note if the read had an effect.

    This is the one way past the guard.
    """
    span, target = named.register.span, subject.target
    disturbing = subject.guard.disturbing(span)
    if not disturbing or target is None:
        return subject.guard.read(span.start, span.length), []
    why = disturbing[0].why
    target.permit(Request(Effect.WRITE, f"read {named._replace(field=None)} ({why})"))
    data = target.mcu.probe.unguarded.read(span.start, span.length)
    target.call.changed = "The register was read."
    target.call.bench.journal.add(
        target.board.name, Source.OPERATION, Kind.CALL, f"read {named}, although {why}"
    )
    return data, [f"Read under the `write` grant, although {why}."]


def unguarded_warning(subject: Subject, span: Span) -> str:
    """A bad SVD needs none, since the guard then refuses the read."""
    try:
        if not needs_svd(span) or subject.target is None or subject.svd():
            return ""
    except FirmhandError:
        return ""
    known = (
        "only the usual data registers of this family" if vendor_places(subject.chip) else "none"
    )
    return (
        f"There is no SVD, so of the registers that a read would disturb, {known} could be "
        "skipped. Set `svd` with `configure`."
    )


def why_silent(subject: Subject, peripherals: Peripherals, peripheral: Peripheral) -> list[str]:
    """Why a peripheral gives only zeros or faults, where its family's clocks are known."""
    family, name = family_of(subject.chip, peripherals.device), peripheral.name.upper()
    if family is None:
        return []
    registers = Registers(peripherals)
    if family.never_zero and registers.get(family.never_zero) == 0:
        return zeros_of_sleep(subject)
    if (gate := family.gate(name)) and registers.get(gate) == 0:
        return [f"Its clock is off ({registers.show(gate)}), so it reads as 0 and ignores writes."]
    if (reset := family.reset_bit(name)) and registers.get(reset):
        return [f"It is held in reset ({registers.show(reset)})."]
    return []


def zeros_of_sleep(subject: Subject) -> list[str]:
    """What to add to an answer that is all zeros."""
    return (
        [_ASLEEP] if subject.run == "sleeping" and subject.chip.lower().startswith("stm32") else []
    )
