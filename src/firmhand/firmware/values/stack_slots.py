"""Compilers name a stack slot for a whole function, though it holds only between its two ends."""

from firmhand.firmware.dwarf.entries import Die
from firmhand.firmware.thumb.code import Code
from firmhand.firmware.unwind.frames import Call, Frame
from firmhand.firmware.unwind.from_code import exit_ahead
from firmhand.firmware.values.machine import OPERATIONS
from firmhand.model.errors import FirmhandError

_FROM_THE_STACK = ("fbreg", "breg13")
_FROM_A_FRAME_POINTER = ("breg7", "breg11")
_CFA_BASE = b"\x9c"  # DW_OP_call_frame_cfa


def why_not_stored(
    code: Code, frame: Frame, location: bytes, address: int | None, *, is_fixed: bool
) -> FirmhandError | None:
    """`is_fixed` is false for a location list, in which the compiler has said when it starts."""
    call, function, operation = frame.call, frame.function, OPERATIONS[location[0]]
    relative = _FROM_THE_STACK + (_FROM_A_FRAME_POINTER if is_fixed else ())
    if call.tail_call and operation in relative:
        return _released()
    if not call.is_exact or call.pc is None or function is None or operation not in relative:
        return None
    base = function.attributes.get("frame_base")
    is_steady = operation == "fbreg" and base is not None and _follows_the_stack(base.value)
    if is_steady and address is not None and call.cfa is not None and address >= call.cfa:
        return None  # the caller put it there
    if is_fixed and call.pc in _prologue(function):
        return FirmhandError(
            "not_stored",
            "It is not stored yet: the function is still setting up its frame.",
            "Step one line on. Until then the first arguments are in $r0 to $r3.",
        )
    is_released = address is not None and call.sp is not None and address < call.sp
    if is_released if is_steady else _has_moved_its_base(code, call, call.pc):
        return _released()
    return None


def _released() -> FirmhandError:
    return FirmhandError("not_stored", "The function has given up that part of its stack.")


def _follows_the_stack(frame_base: int | str | bytes) -> bool:
    """GCC's is the CFA, or a list. Clang's is a register, which is right only in the body."""
    return frame_base == _CFA_BASE or isinstance(frame_base, int)


def _prologue(function: Die) -> range:
    """Up to the second line-table row, which is where debuggers put a function's breakpoint."""
    start = function.ranges()[0].start
    for span, rows in function.unit.lines.sequences:
        if start in span:
            own = [address for address, _, line, _ in rows if address >= start and line]
            return range(start, own[1] if len(own) > 1 else start)
    return range(0)


def _has_moved_its_base(code: Code, call: Call, pc: int) -> bool:
    """Clang's unwind tables ignore the epilogue, so they disagree with the unwinder there."""
    image = code.program.image_at(pc)
    rules = image.call_frames.rules_at(pc) if image else None
    if rules and (base := call.registers.register(rules.cfa_register)) is not None:
        if call.cfa not in (None, base + rules.cfa_offset):
            return True
        if rules.cfa_register == "sp":
            return False
    before = (code.at(pc - size) for size in (2, 4))
    popped = any(i and i.end == pc and "sp" in i.written and "pc" not in i.written for i in before)
    return popped and exit_ahead(code, pc) is not None
