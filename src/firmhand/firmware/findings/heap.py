"""Whether the blocks of newlib's heap still follow one another, in its nano and its full malloc."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from firmhand.firmware.findings.exam import Exam
from firmhand.firmware.findings.results import Fact, Finding, Likelihood, NotChecked, Outcome
from firmhand.firmware.thumb.callers import calls_to
from firmhand.firmware.thumb.code import Code, plain_word
from firmhand.model.text import count, printable

_BLOCKS_WHEN_ASKED, _BLOCKS_OTHERWISE = 4096, 256
_SECOND_LOOK_S = 0.05
_MAX_HEAP_BYTES = 64 << 20
_MAX_SEARCHED_BYTES = 16 * 1024
_ENOMEM = 12


@dataclass(frozen=True)
class _Heap:
    start: int
    end: int | None  # where the last block must end
    size_at: int  # offsets from the start of a block
    payload_at: int
    flag_bits: int
    free_list: int = 0


@dataclass(frozen=True)
class _Damage:
    address: int
    what: str
    previous: tuple[int, int] | None  # the payload of the block before it, and its size


def _variable(exam: Exam, name: str) -> int | None:
    symbols = exam.program.symbols_named(name)
    return plain_word(exam.memory, symbols[-1].address) if symbols else None


def program_break(exam: Exam) -> int | None:
    """Each project names it differently, but it is the one variable that `_sbrk` keeps."""
    start = _variable(exam, "__malloc_sbrk_start") or _variable(exam, "__malloc_sbrk_base")
    code = Code(exam.memory, exam.program)
    literals = [
        code.number(address)
        for name in ("_sbrk", "_sbrk_r")
        for function in exam.program.symbols_named(name)
        for address in range(function.address + -function.address % 4, function.span.end, 4)
        if code.is_literal(address)
    ]
    variables = [
        at
        for at in literals
        if at and (s := exam.program.symbol_at(at)) and s.size == 4 and s.address == at
    ]
    values = {plain_word(exam.memory, address) for address in variables}
    ends = [value for value in values if start and value and 0 < value - start < _MAX_HEAP_BYTES]
    return ends[0] if len(ends) == 1 else None


def _find_heap(exam: Exam) -> _Heap | None:
    if start := _variable(exam, "__malloc_sbrk_start"):
        free_list = _variable(exam, "__malloc_free_list") or 0
        return _Heap(start + -start % 4, program_break(exam), 0, 4, 0, free_list)
    base, bins = _variable(exam, "__malloc_sbrk_base"), exam.program.symbols_named("__malloc_av_")
    if base and base != 0xFFFFFFFF and bins:
        return _Heap(base + -base % 8, plain_word(exam.memory, bins[-1].address + 8), 4, 8, 3)
    return None


def _walk(heap: _Heap, read: Callable[[int], int | None], limit: int) -> _Damage | int:
    """The first damage, or else how many blocks were sound."""
    address, free, previous = heap.start, heap.free_list, None
    for blocks in range(limit):
        if free and (free < address or (heap.end and free >= heap.end)):
            return _Damage(
                free, f"the free list leads to 0x{free:08x}, where no block starts", previous
            )
        is_last = address == heap.end or (heap.end is None and not free)
        if is_last and not heap.flag_bits:
            return blocks
        word = read(address + heap.size_at) or 0
        size = word & ~heap.flag_bits
        # The full malloc ends with one more block, which holds the rest of its memory.
        if is_last and 0 < size < _MAX_HEAP_BYTES:
            return blocks
        if size < 8 or size % 4 or address + size > (heap.end or heap.start + _MAX_HEAP_BYTES):
            return _Damage(
                address, f"the block at 0x{address:08x} has the size 0x{word:08x}", previous
            )
        if address == free:
            free = read(address + 4) or 0
        previous = (address + heap.payload_at, size - heap.payload_at)
        address += size
    return limit


def newlib_heap(exam: Exam) -> Iterator[Outcome]:
    limit = _BLOCKS_WHEN_ASKED if exam.is_asked_for else _BLOCKS_OTHERWISE

    def look() -> tuple[_Heap | None, _Damage | int]:
        heap = _find_heap(exam)
        return heap, _walk(heap, lambda at: plain_word(exam.memory, at), limit) if heap else 0

    heap, found = look()
    if heap is None:
        if exam.is_asked_for:
            yield NotChecked("newlib's heap", "its malloc is not linked, or has not been called")
    elif isinstance(found, int):
        if found == limit or heap.end is None:
            yield NotChecked(
                f"the heap past its first {count(found, 'block')}", "the walk ends there"
            )
        elif exam.is_asked_for:
            yield Fact(f"The heap's {count(found, 'block')} follow one another rightly.")
    elif _is_inside_malloc(exam) or (exam.pause(_SECOND_LOOK_S) and look()[1] != found):
        yield NotChecked("the heap", "malloc was changing it")
    elif _has_gaps(exam):
        yield NotChecked("the heap", "the firmware calls sbrk itself, which leaves gaps in it")
    else:
        yield _finding(exam, found)


def failed_allocation(exam: Exam) -> Iterator[Outcome]:
    """For a crash on a null pointer. errno is the first member of newlib's state."""
    state = _variable(exam, "_impure_ptr") if exam.program.symbols_named("_malloc_r") else None
    if state and plain_word(exam.memory, state) == _ENOMEM and (heap := _find_heap(exam)):
        taken = f"the heap has grown to {heap.end - heap.start:,} bytes" if heap.end else ""
        yield Finding(
            "heap_exhausted",
            Likelihood.LIKELY,
            "malloc has returned null: the heap is used up, or was asked for too much",
            tuple(filter(None, ("errno is ENOMEM", taken))),
            "Look for an allocation that is never freed, and check what malloc returns.",
        )


def _has_gaps(exam: Exam) -> bool:
    code = Code(exam.memory, exam.program)
    callers = {
        exam.program.place(call).function
        for symbol in exam.program.symbols_named("_sbrk")
        for call in calls_to(code, symbol.address)
    }
    return bool(
        callers - {"_sbrk_r", "_malloc_r", "sbrk_aligned"} or exam.program.symbols_named("sbrk")
    )


def _is_inside_malloc(exam: Exam) -> bool:
    pc = exam.stop.register("pc") if exam.stop else None
    name = exam.program.place(pc).function or "" if pc else ""
    return any(
        part in name for part in ("alloc_r", "free_r", "sbrk", "malloc_lock", "malloc_unlock")
    )


def _finding(exam: Exam, damage: _Damage) -> Finding:
    evidence = [damage.what]
    if damage.previous:
        payload, size = damage.previous
        owner = _pointer_to(exam, payload)
        held = f", which `{owner}` points to" if owner else ""
        evidence.append(f"before it lies a block of about {size:,} bytes at 0x{payload:08x}{held}")
    return Finding(
        "heap_damaged",
        Likelihood.CERTAIN,
        "The heap is damaged, most often by a write past the end of a block or after `free`",
        tuple(evidence),
        f'`set_breakpoint` at 0x{damage.address:08x} on="write", then `reset`, finds who did.',
    )


def _pointer_to(exam: Exam, payload: int) -> str | None:
    """Nano's malloc may pad a block by one word, to align it."""
    wanted = [address.to_bytes(4, "little") for address in (payload, payload + 4)]
    image = exam.running_image()
    for section in image.elf.sections if image else ():
        if section.is_allocated and section.name in (".data", ".bss"):
            data = exam.memory.read(
                section.span.start, min(section.span.length, _MAX_SEARCHED_BYTES)
            )
            for at in range(0, len(data), 4):
                symbol = data[at : at + 4] in wanted and exam.program.symbol_at(
                    section.span.start + at
                )
                if symbol and not symbol.name.startswith("__malloc"):
                    return printable(symbol.name)
    return None
