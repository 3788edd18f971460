"""evaluate and write_value"""

from dataclasses import dataclass, replace
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from firmhand.config.values import OneOrMany
from firmhand.firmware.peripherals import writes
from firmhand.firmware.peripherals.guard import Refused
from firmhand.firmware.values import Value, display
from firmhand.firmware.values.arithmetic import whole_number
from firmhand.firmware.values.assignment import new_bits
from firmhand.firmware.values.errors import label_of
from firmhand.firmware.values.storage import (
    REGISTER_BITS,
    Computed,
    InMemory,
    InRegister,
    Missing,
    Piece,
    Storage,
)
from firmhand.firmware.values.syntax import is_lvalue, parse, uses_elf
from firmhand.firmware.values.tokens import MAX_EXPRESSION_CHARACTERS
from firmhand.formats.svd import Named
from firmhand.model.effects import Effect
from firmhand.model.errors import FirmhandError, Unreadable
from firmhand.model.groups import MCU
from firmhand.model.memory import Segment, Span, is_device
from firmhand.model.text import printable
from firmhand.ops.arguments import Count, doc
from firmhand.ops.call import Target
from firmhand.ops.mcu.reading import unguarded_warning
from firmhand.ops.mcu.register_writes import not_a_value, value_named, write_register
from firmhand.ops.mcu.tasks import TaskName
from firmhand.ops.mcu.viewpoint import Viewpoint, require_elf
from firmhand.ops.mcu.writing import write_segment
from firmhand.ops.policy.request import Request
from firmhand.ops.registry import Result, operation
from firmhand.ops.subject import Live, Subject

MAX_EXPRESSIONS = 64
_SCALARS_IN_ALL = 1024
_OF_AN_EXPRESSION = ("bad_expression", "unknown_name", "ambiguous_name", "target_running", "no_elf")
_OF_A_NAME = ("bad_expression", "unknown_name", "no_elf")

Expression = Annotated[str, Field(min_length=1, max_length=MAX_EXPRESSION_CHARACTERS)]
FrameNumber = Annotated[Count | None, doc("From `backtrace`. Default 0.")]


@dataclass(frozen=True)
class Evaluated:
    expression: str
    text: str
    type: str | None = None
    value: Any = None
    address: int | None = None
    is_cut: bool = False
    error: str | None = None  # a code, where the text says why there is no value
    note: str = ""

    def __str__(self) -> str:
        sign = ":" if self.error else " ="
        note = f"  ({self.note})" if self.note else ""
        return f"{printable(self.expression)}{sign} {self.text}{note}"


@dataclass(frozen=True)
class Evaluation(Result):
    warning: str
    values: list[Evaluated]

    @property
    def ok(self) -> bool:
        """That a variable has no value here is an answer, and no failure."""
        return all(each.error in (None, "optimised_out", "not_stored") for each in self.values)

    def text(self) -> str:
        is_cut = any(each.is_cut for each in self.values)
        more = "To see more, name a member or a slice: x[100:200], *p@16." if is_cut else ""
        return "\n".join(filter(None, [self.warning, *map(str, self.values), more]))


@operation(Effect.READ, groups=MCU)
def evaluate(
    subject: Subject,
    expressions: Annotated[
        list[Expression],
        Field(min_length=1, max_length=MAX_EXPRESSIONS),
        OneOrMany,
        doc("As cfg->pins[2].mode, 'uart.c'::count, buffer[8:16] or $pc."),
    ],
    *,
    frame: FrameNumber = None,
    task: TaskName = None,
) -> Evaluation:
    """Show variables and C expressions. Globals can be read while the core runs."""
    viewpoint = Viewpoint(subject, frame, task)
    scalars = min(display.FULL.scalars, _SCALARS_IN_ALL // len(expressions))
    limits = replace(display.FULL, scalars=scalars)
    values = []
    for text in expressions:
        subject.call.deadline.check()
        values.append(_evaluated(subject, viewpoint, text.strip(), limits))
    return Evaluation(subject.firmware().warning, values)


def _evaluated(
    subject: Subject, viewpoint: Viewpoint, text: str, limits: display.Limits
) -> Evaluated:
    found = Evaluated(text, "")
    try:
        if uses_elf(parse(text)):
            require_elf(subject, text)
        value, note = viewpoint.evaluate(text)
        found = Evaluated(text, "", str(value.type), address=value.address, note=note)
        if value.address is not None and not note:
            found = replace(found, note=unguarded_warning(subject, Span.at(value.address, 1)))
        shown = display.show_or_raise(value, limits)
        return replace(found, text=shown.text, value=shown.plain, is_cut=shown.is_cut)
    except Unreadable as error:
        return replace(
            found, text=f"It is unreadable: {error.seen}{_remedy(error)}", error=error.code
        )
    except FirmhandError as error:
        if label_of(error) is None and error.code not in _OF_AN_EXPRESSION:
            raise
        return replace(found, text=f"{error.seen} {error.next_step}".strip(), error=error.code)


def _remedy(error: Unreadable) -> str:
    return f" {error.next_step}".rstrip() if isinstance(error, Refused) else ""


@dataclass(frozen=True)
class ValueWritten(Result):
    target: str
    type: str
    old: str | None  # None for a device register, which reading might change
    new: str
    is_kept: bool
    note: str

    @property
    def ok(self) -> bool:
        return self.is_kept

    def text(self) -> str:
        was = "" if self.old is None else f", was {self.old}"
        note = f"  ({self.note})" if self.note else ""
        return f"{printable(self.target)} = {self.new}{was}{note}"


def _as_c(value: Any) -> Any:
    return str(value).lower() if isinstance(value, bool) else value


@operation(Effect.WRITE, groups=MCU)
def write_value(
    board_target: Target,
    target: Annotated[Expression, doc("A variable, a part of one, $r0 or GPIOA.ODR.ODR5.")],
    value: Annotated[
        Expression, BeforeValidator(_as_c), doc('In C: 42, 1.5, MODE_FAST, &buffer or "text".')
    ],
    *,
    frame: FrameNumber = None,
) -> ValueWritten:
    """Set a variable or a register, and show its old and new value."""
    subject, tree = Live(board_target), parse(target)
    is_register = not uses_elf(tree) and target.lstrip().startswith("$")
    if not is_lvalue(tree):
        raise _unwritable(f"`{printable(target)}` is not a variable or a part of one.")
    viewpoint = Viewpoint(subject, frame)
    if named := viewpoint.register(target):
        return _write_register(subject, viewpoint, named, value)
    if uses_elf(tree):
        require_elf(subject, target, to_change=True)
    if _mentions_elf(value):
        require_elf(subject, value, to_change=True)
    destination, note = viewpoint.evaluate(target)
    destination = destination.referent()
    pieces = destination.storage.cut(0, destination.bits)
    for piece in pieces:
        _check_writable(piece, target)
    raw = new_bits(destination, value, allow_negative=is_register)
    on_device = is_device(destination.address or 0)
    old = None if on_device else destination.text()
    position, is_kept = 0, True
    for piece in pieces:
        is_kept &= _store(board_target, piece, (raw >> position) % (1 << piece.bits))
        position += piece.bits
    new = _holding(destination, raw).text()
    notes = [
        note,
        "" if is_kept else "but it does not read back so: the firmware or the core changed it",
    ]
    notes.append("a device register, so not read back" if on_device else "")
    if on_device and destination.field_bits and not _registers_in(board_target, pieces[0].span):
        notes.append("no SVD has it, so any flag beside it that a 1 clears has been cleared")
    remarks = "; ".join(filter(None, notes))
    return ValueWritten(target.strip(), str(destination.type), old, new, is_kept, remarks)


def _write_register(subject: Live, viewpoint: Viewpoint, named: Named, text: str) -> ValueWritten:
    number = value_named(named, text)
    if number is None:
        try:
            if _mentions_elf(text):
                require_elf(subject, text, to_change=True)
            number = whole_number(viewpoint.evaluate(text)[0])
        except FirmhandError as error:
            raise (not_a_value(named, text) if error.code in _OF_A_NAME else error) from None
    done = write_register(subject, named, number)
    type_ = f"uint{named.register.size}_t"
    return ValueWritten(str(named), type_, done.old, done.new, done.is_kept, done.note)


def _mentions_elf(value: str) -> bool:
    try:
        return uses_elf(parse(value))
    except FirmhandError:
        return False  # `new_bits` says what is wrong with it, knowing the type


def _holding(value: Value, raw: int) -> Value:
    return replace(value, storage=Storage.of(Computed(raw)))


def _unwritable(seen: str) -> FirmhandError:
    return FirmhandError("not_writable", seen)


def _check_writable(piece: Piece, target: str) -> None:
    source = piece.source
    if isinstance(source, Missing):
        raise source.why
    if isinstance(source, InRegister):
        if source.slot is None and not source.is_live:
            raise _unwritable(f"That frame's {source.name} is worked out, and not kept anywhere.")
    elif not isinstance(source, InMemory):
        raise _unwritable(
            f"`{printable(target)}` has no storage here: it is a constant, or worked out."
        )


def _registers_in(target: Target, span: Span) -> list[Named]:
    device = target.mcu.probe.svd() if is_device(span.start) else None
    return device.registers_in(span) if device else []


def _store(target: Target, piece: Piece, bits: int) -> bool:
    """Whether it reads back. Bits that share its bytes or its register are kept."""

    def merged(old: int, shift: int) -> int:
        return old & ~(((1 << piece.bits) - 1) << shift) | bits << shift

    source, mcu = piece.source, target.mcu
    if isinstance(source, InRegister) and source.slot is None:
        content = merged(source.content, piece.offset_bits)
        content &= ~1 if source.name == "pc" else (1 << REGISTER_BITS) - 1
        target.permit(Request(Effect.WRITE, f"set {source.name} to 0x{content:08x}"))
        mcu.write_register(source.name, content)
        return mcu.stopped().register(source.name) == content
    if isinstance(source, InRegister) and source.slot is not None:
        piece = Piece(InMemory(), 8 * source.slot + piece.offset_bits, piece.bits)
    span, old = piece.span, 0
    if 8 * span.length != piece.bits:
        if is_device(span.start):  # even reading it may be a change
            target.permit(Request(Effect.WRITE, f"change some bits of {span}", (span,)))
        old = int.from_bytes(mcu.probe.read(span.start, span.length), "little")
        old = writes.bytes_at_rest(_registers_in(target, span), span, old)
    data = merged(old, piece.offset_bits - 8 * span.start).to_bytes(span.length, "little")
    return write_segment(target, Segment(span.start, data)).ok
