"""Whether code and initial data are what the image says."""

from collections.abc import Iterator

from firmhand.firmware.findings.exam import Exam
from firmhand.firmware.findings.heap import newlib_heap
from firmhand.firmware.findings.results import Fact, Finding, Likelihood, NotChecked, Outcome
from firmhand.firmware.image import Image
from firmhand.firmware.program import Program
from firmhand.firmware.symbols import Symbol
from firmhand.firmware.thumb.constants import may_be_built, places_of_word
from firmhand.formats.elf import Section
from firmhand.model.memory import Segment, Span, differences
from firmhand.model.text import count, printable

_COMPARED_UNASKED_BYTES = 64 * 1024
_SHARE_OF_ANOTHER_BUILD = 0.05
_NAMED = 4
_SAME_POOL_BYTES = 64
_VARIABLES_FOR_CERTAINTY = 12


def _names(program: Program, spans: list[Span]) -> str:
    symbols = (program.symbol_at(span.start) for span in spans)
    names = list(
        dict.fromkeys(
            printable(s.name) if s else f"0x{at.start:08x}"
            for s, at in zip(symbols, spans, strict=True)
        )
    )
    more = f" and {len(names) - _NAMED} more" if len(names) > _NAMED else ""
    return ", ".join(names[:_NAMED]) + more


def code_as_built(exam: Exam) -> Iterator[Outcome]:
    size = sum(len(segment.data) for segment in exam.constant)
    if not size:
        yield NotChecked("code against the image", "there is no ELF")
    elif size > _COMPARED_UNASKED_BYTES and not exam.is_asked_for:
        yield NotChecked("all of the code against the image", 'it is large; symptom="memory" does')
    elif wrong := [
        span
        for segment in exam.constant
        for span in differences(segment, exam.memory.read(segment.start, len(segment.data)))
    ]:
        differing = sum(span.length for span in wrong)
        is_another = differing > _SHARE_OF_ANOTHER_BUILD * size
        yield Finding(
            "code_differs",
            Likelihood.CERTAIN,
            "The target holds another build than the ELF"
            if is_another
            else f"Code or constants differ from the ELF, in {_names(exam.built, wrong)}",
            (f"{differing:,} of {size:,} bytes differ, the first at 0x{wrong[0].start:08x}",),
            "Call `program_flash`. If it differs again, the firmware writes to its own image.",
        )
    elif exam.is_asked_for:
        yield Fact(f"All {size:,} bytes of code and constants are as in the ELF.")


def initial_data(exam: Exam) -> Iterator[Outcome]:
    """Variables change, so the sign of a missing copy is that none has kept its first value."""
    for image, section in _data_sections(exam):
        yield from _copied(exam, image, section)


def data_never_copied(exam: Exam) -> Iterator[Outcome]:
    """The same for a crash, reading nothing unless the ELF itself gives cause."""
    for image, section in _data_sections(exam):
        if not _is_load_address_used(image, Segment(section.span.start, image.elf.data(section))):
            yield from _copied(exam, image, section)


def _data_sections(exam: Exam) -> Iterator[tuple[Image, Section]]:
    if (image := exam.running_image()) and not _is_before_main(exam, image):
        for section in image.elf.sections:
            if section.is_allocated and section.is_writable and section.in_file.length:
                yield image, section


def _is_before_main(exam: Exam, image: Image) -> bool:
    entry = image.symbols.at(image.elf.entry & ~1)
    return bool(exam.stop and entry and (exam.stop.register("pc") or 0) in entry.span)


def _copied(exam: Exam, image: Image, section: Section) -> Iterator[Outcome]:
    built = Segment(section.span.start, image.elf.data(section)[:_COMPARED_UNASKED_BYTES])
    now = Segment(built.start, exam.memory.read(built.start, len(built.data)))
    variables: dict[Symbol, bool] = {}  # whether any byte that was not zero has lasted
    for offset, byte in enumerate(built.data):
        if byte and (symbol := image.symbols.at(built.start + offset)):
            variables[symbol] = variables.get(symbol, False) or now.data[offset] == byte
    name = printable(section.name)
    lost = [symbol.span for symbol, lasted in variables.items() if not lasted]
    # A random byte of RAM is right once in 256 times.
    same = sum(ours == theirs != 0 for ours, theirs in zip(built.data, now.data, strict=True))
    expected = sum(map(bool, built.data))
    is_convincing = len(lost) >= _VARIABLES_FOR_CERTAINTY or not _is_load_address_used(image, built)
    if expected and same <= expected // 32 and is_convincing:
        yield Finding(
            "data_not_copied",
            Likelihood.LIKELY,
            f"{name} lacks its initial values: the start-up code does not copy it rightly",
            (
                f"{expected - same:,} of its {expected:,} non-zero bytes differ from the image",
                f"lost: {_names(exam.program, lost)}",
            ),
            f"Check the start-up code's copy loop, and the linker symbols for {name} that it uses.",
        )
    elif exam.is_asked_for and (changed := differences(built, now.data)):
        yield Fact(
            f"{count(sum(span.length for span in changed), 'byte')} of {name} differ from the "
            f"image, as variables do once written: {_names(exam.program, changed)}."
        )


def _is_load_address_used(image: Image, built: Segment) -> bool:
    """Code that copies a section has both of its addresses as constants. True when in doubt.

    The load address alone says little: it is also the end of the section before it.
    """
    segments = image.elf.load_segments
    origins = [s.start + at for s in segments if (at := s.data.rfind(built.data)) >= 0]
    if not origins or built.start in origins or any(may_be_built(image, at) for at in origins):
        return True
    destinations = places_of_word(image, built.start)
    return any(
        abs(place - destination) <= _SAME_POOL_BYTES
        for origin in origins
        for place in places_of_word(image, origin)
        for destination in destinations
    )


CHECKS = (code_as_built, initial_data, newlib_heap)
