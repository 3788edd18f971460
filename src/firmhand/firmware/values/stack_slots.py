"""Compilers give a stack slot for a whole function, though it holds only between its two ends."""

from typing import TYPE_CHECKING

from firmhand.firmware.dwarf.entries import Die
from firmhand.model.errors import FirmhandError

if TYPE_CHECKING:
    from firmhand.firmware.values.scope import Scope

_CFA_BASE = b"\x9c"  # DW_OP_call_frame_cfa


def why_not_stored(scope: "Scope", address: int, *, is_fixed: bool) -> FirmhandError | None:
    """`is_fixed` is false for a location list, in which the compiler has said when it holds."""
    frame = scope.required_frame()
    call, function = frame.call, frame.function
    if not call.is_exact or call.pc is None or function is None or not is_fixed:
        return None
    has_steady_base = function.expression_at("frame_base", call.pc) == _CFA_BASE
    if has_steady_base and call.cfa is not None and address >= call.cfa:
        return None  # the caller put it there
    if call.pc in _prologue(function):
        return FirmhandError(
            "not_stored",
            "It is not stored yet: the function is still setting up its frame.",
            "Step one line on. Until then the first arguments are in $r0 to $r3.",
        )
    return None


def _prologue(function: Die) -> range:
    """Up to the second line-table row, which is where debuggers put a function's breakpoint."""
    start = function.ranges()[0].start
    for span, rows in function.unit.lines.sequences:
        if start in span:
            own = [address for address, _, line, _ in rows if address >= start and line]
            return range(start, own[1] if len(own) > 1 else start)
    return range(0)
