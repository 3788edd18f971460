"""Read a range of a target for an operation: with progress, a deadline and a clear refusal."""

from firmhand.bench.flash_plan import read_flash
from firmhand.model.errors import Unreadable
from firmhand.model.memory import Span, is_device
from firmhand.ops.subject import Subject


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
        if memory_map.region_at(error.address):
            raise
        why = "the bus answers with a fault, so nothing is mapped there or its clock is off"
        raise Unreadable(error.address, why) from None
    return segment.data
