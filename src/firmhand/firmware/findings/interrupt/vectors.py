"""Whether interrupts lead to the handlers that were written for them."""

from collections.abc import Iterator

from firmhand.firmware import scb
from firmhand.firmware.findings.exam import Exam
from firmhand.firmware.findings.interrupt.code import MASKING, forwards, is_unhandled
from firmhand.firmware.findings.interrupt.state import ICPR, SYSTICK, Look, Nvic, bit_of, name_of
from firmhand.firmware.findings.peripheral.code import code_use
from firmhand.firmware.findings.peripheral.scope import doubted
from firmhand.firmware.findings.results import Finding, Likelihood, Outcome
from firmhand.firmware.image import Image
from firmhand.firmware.thumb.code import Code
from firmhand.firmware.vectors import vector_table_problem

_SYST_RVR = 0xE000_E014


def vector_outcomes(exam: Exam, code: Code, nvic: Nvic, look: Look) -> Iterator[Outcome]:
    if misplaced := _wrong_table(exam, code, nvic, look):
        yield misplaced
        return
    for number in sorted(look.enabled):
        vector = nvic.scb.vector(exam.memory, number)
        if vector is not None and is_unhandled(code, number, vector):
            yield from _unhandled(exam, number, vector, look)


def _unhandled(exam: Exam, number: int, vector: int, look: Look) -> Iterator[Outcome]:
    name = name_of(exam, number)
    place = exam.program.place(vector - 1).name if vector & 1 else "no code"
    finding = Finding(
        "default_handler",
        Likelihood.CERTAIN if number in look.active else Likelihood.LIKELY,
        f"{name} is enabled but has no handler of its own, so the core "
        + ("is stuck in the default one" if number in look.active else "will hang when it fires"),
        (f"its vector, 0x{vector:08x}, leads to {place}",),
        'Define the handler under the exact name in the vector table; in C++, as extern "C".',
        ("handler_stuck", "flag_never_cleared"),
    )
    use = code_use(exam.program)
    address, mask = bit_of(ICPR, number)
    if number not in look.active and use.sets.get(address, 0) & mask and use.graph.holding(MASKING):
        yield from doubted(exam, finding, "the code may keep it masked, only to wake the core")
    else:
        yield finding


def _wrong_table(exam: Exam, code: Code, nvic: Nvic, look: Look) -> Finding | None:
    """A copy of the table, an alias of it and a table that forwards to it are all fine."""
    images = [exam.program.image_at(pc) for pc in exam.pc_samples]
    image = images[0] if images and len(set(images)) == 1 else None
    if image is None or (table := _table_of(image)) is None:
        return None
    # SysTick's own enable bit cannot be read without clearing its flag.
    ticks = {SYSTICK} if scb.word_or_none(exam.memory, _SYST_RVR) else set()
    for number in sorted(look.enabled | ticks):
        meant, found = code.number(table + 4 * number), nvic.scb.vector(exam.memory, number)
        if meant is None or found in (None, meant) or is_unhandled(code, number, meant):
            continue
        assert found is not None
        is_handled = found & 1 and not is_unhandled(code, number, found)
        if is_handled and (exam.program.image_at(found) is image or forwards(code, found - 1)):
            continue
        handler = exam.program.place(meant & ~1).name
        is_foreign = is_handled and exam.program.image_at(found) is not image
        foreign = ": a bootloader's handler, which takes the RAM for its own" if is_foreign else ""
        return Finding(
            "wrong_vector_table",
            Likelihood.LIKELY,
            f"The vector table in use is not the image's, so {handler} is never called",
            (
                f"VTOR = 0x{nvic.scb.vtor:08x}, and the image has its table at 0x{table:08x}",
                f"{name_of(exam, number)} leads to 0x{found:08x}, not to 0x{meant:08x}{foreign}",
            ),
            f"Set SCB->VTOR to 0x{table:08x} at start-up; ST's SystemInit uses VECT_TAB_OFFSET.",
            # The other image's handlers take its RAM to be theirs.
            ("stuck_polling", "heap_damaged", "rtos_heap_damaged", "rtos_lists_damaged"),
        )
    return None


def _table_of(image: Image) -> int | None:
    for segment in sorted(image.elf.load_segments, key=lambda each: each.start)[:1]:
        head = segment.data[:8]
        is_table = len(head) == 8 and not vector_table_problem(head)
        if is_table and image.is_code(int.from_bytes(head[4:], "little") - 1):
            return segment.start
    return None
