"""Read a range of a target for an operation: with progress, a deadline and a clear refusal."""

from firmhand.bench.flash_plan import read_flash
from firmhand.model.errors import Unreadable
from firmhand.model.memory import Span, is_device
from firmhand.ops.call import Target


def read_span(target: Target, span: Span, width: int | None = None) -> bytes:
    mcu, call = target.mcu, target.call
    memory_map = mcu.connection.memory_map
    if width and is_device(span.start):
        return mcu.probe.read_units(span.start, span.length, width)
    try:
        (segment,) = read_flash(
            mcu.probe, memory_map, [span], lambda done: call.report("reading", done), call.deadline
        )
    except Unreadable as error:
        if memory_map.region_at(error.address):
            raise
        why = "the bus answers with a fault, so nothing is mapped there or its clock is off"
        raise Unreadable(error.address, why) from None
    return segment.data
