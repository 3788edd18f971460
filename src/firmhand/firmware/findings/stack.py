"""How near the main stack is, or has been, to its limit."""

from collections.abc import Iterator
from dataclasses import dataclass

from firmhand.firmware.findings.exam import Exam
from firmhand.firmware.findings.heap import program_break
from firmhand.firmware.findings.results import Fact, Finding, Likelihood, NotChecked, Outcome
from firmhand.firmware.scb import Scb
from firmhand.firmware.thumb.code import Code, read_plain
from firmhand.firmware.unwind.from_code import frame_bytes
from firmhand.model.memory import Segment, Span
from firmhand.model.text import printable

_LIMIT_SYMBOLS = ("__StackLimit", "__stack_limit", "_sstack", "__stack_start__", "STACK$$Base")
_PAINTS = (0xA5A5A5A5, 0xDEADBEEF, 0xCDCDCDCD, 0xCCCCCCCC, 0xAAAAAAAA, 0x55555555, 0xC5C5C5C5)
_MIN_MARGIN_BYTES, _MAX_MARGIN_BYTES = 64, 512
_MAX_SCANNED_BYTES = 16 * 1024
_MAX_STACK_BYTES = 16 << 20


@dataclass(frozen=True)
class _Stack:
    span: Span
    below: str  # what it would run into


def main_stack(exam: Exam) -> Iterator[Outcome]:
    stack = _find_stack(exam)
    if stack is None:
        yield NotChecked("the main stack", "no ELF tells where it ends")
        return
    span = stack.span
    margin = min(max(span.length // 10, _MIN_MARGIN_BYTES), _MAX_MARGIN_BYTES, span.length // 4)
    scanned = min(span.length, _MAX_SCANNED_BYTES if exam.is_asked_for else margin)
    trace = _deepest_trace(exam, Span.at(span.start, scanned))
    marks = list(filter(None, (_pointer(exam, span), _frame_too_large(exam, span), trace)))
    if exam.is_asked_for and exam.stop is None:
        yield NotChecked("the stack pointer", "the core is running; halt=true reads it")
    if not marks:
        if exam.is_asked_for:
            yield Fact(
                f"The main stack, {span}, shows no use within {scanned:,} bytes of its limit."
            )
        return
    deepest, evidence = min(marks)
    left, extent = deepest - span.start, f"its {span.length:,} bytes ({span})"
    if left < margin:
        summary = (
            f"The main stack is {-left:,} bytes past the end of {extent}, in {stack.below}"
            if left < 0
            else f"The main stack has come within {left:,} bytes of the end of {extent}, or gone "
            f"past it into {stack.below}"
        )
        yield Finding(
            "stack_overflow" if left < 0 else "stack_near_limit",
            Likelihood.CERTAIN if left < 0 else Likelihood.LIKELY,
            summary,
            (evidence,),
            f"Enlarge it, or catch the deep call: `set_breakpoint` at "
            f'0x{span.start + margin:08x} with on="write" and length=32.',
        )
    elif exam.is_asked_for:
        yield Fact(f"The main stack has used at least {span.end - deepest:,} of {extent}.")


def _find_stack(exam: Exam) -> _Stack | None:
    program, image = exam.program, exam.running_image()
    if image is None or not image.elf.load_segments:
        return None
    # A table that was copied to RAM often leaves its first entry out.
    built = int.from_bytes(image.elf.load_segments[0].data[:4], "little")
    top = Scb.read(exam.memory).vector(exam.memory, 0) or built
    named = [symbol.address for name in _LIMIT_SYMBOLS for symbol in image.symbols.named(name)]
    own = program.symbol_at(top - 1)
    sections = [
        s for s in image.elf.sections if s.is_allocated and s.is_writable and s.span.start < top
    ]
    if named:
        limit = named[0]
    elif own and own.size:
        limit = own.address
    elif reserved := [s for s in sections if top - 1 in s.span and "heap" not in s.name.lower()]:
        limit = reserved[0].span.start
    else:
        # A section such as ._user_heap_stack only makes sure of room; the stack may grow over it.
        data = [s.span.end for s in sections if "stack" not in s.name.lower()]
        limit = max([*data, program_break(exam) or 0], default=0)
    if not 0 < top - limit <= _MAX_STACK_BYTES:
        return None
    victim = next(filter(None, (program.symbol_at(limit - back) for back in (1, 4, 8))), None)
    below = printable(victim.name) if victim and victim.size else "the heap or the variables below"
    return _Stack(Span(limit + -limit % 4, top), below)


def _pointer(exam: Exam, span: Span) -> tuple[int, str] | None:
    msp = exam.stop.register("msp") if exam.stop else None
    # Far below, the firmware has moved to another stack on purpose.
    return (
        (msp, f"MSP is 0x{msp:08x}")
        if msp and span.start - 4 * span.length < msp <= span.end
        else None
    )


def _deepest_trace(exam: Exam, span: Span) -> tuple[int, str] | None:
    """The lowest spoilt paint; on a stack that is not painted, the lowest return address."""
    data = read_plain(exam.memory, span.start, span.length & ~3) or b""
    words = {
        span.start + at: int.from_bytes(data[at : at + 4], "little")
        for at in range(0, len(data), 4)
    }
    paint = next((paint for paint in _PAINTS if list(words.values())[:2] == [paint] * 2), None)
    code = Code(exam.memory, exam.program)
    for address, word in words.items():
        if paint is not None and word != paint:
            return address, f"its paint, 0x{paint:08x}, is overwritten at 0x{address:08x}"
        function = (
            code.function_at(word) if word & 1 and not _is_stale(exam, address, word) else None
        )
        if function and function.start != word - 1 and code.call_before(word):
            place = exam.program.place(word - 2)
            return (
                address,
                f"0x{address:08x} holds a return address into {place}; RAM outlasts a reset",
            )
    return None


def _is_stale(exam: Exam, address: int, word: int) -> bool:
    slot = Span.at(address, 4)
    earlier = (each.slice(slot) for each in exam.before_flash if each.span.overlap(slot) == slot)
    return word.to_bytes(4, "little") in earlier


def near_the_limit(exam: Exam) -> tuple[Segment, ...]:
    """To note before a new build runs, so that the old one's traces are not held against it."""
    stack = _find_stack(exam)
    length = min(stack.span.length, 2 * _MAX_MARGIN_BYTES) if stack else 0
    data = read_plain(exam.memory, stack.span.start, length) if stack else None
    return (Segment(stack.span.start, data),) if stack and data else ()


def _frame_too_large(exam: Exam, span: Span) -> tuple[int, str] | None:
    """Shows on a running core, where a large array leaves no trace at the limit."""
    if exam.stop or exam.program.symbols_named("pxCurrentTCB"):  # it may be on a task's stack
        return None
    code = Code(exam.memory, exam.program)
    for function in set(filter(None, map(code.function_at, set(exam.pc_samples)))):
        if (size := frame_bytes(code, function.start)) > span.length:
            name = exam.program.place(function.start).name
            return span.end - size, f"{name} is running, and its frame alone takes {size:,} bytes"
    return None


CHECKS = (main_stack,)
