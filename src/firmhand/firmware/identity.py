"""Whether an ELF is the program that a target holds."""

from collections.abc import Iterable, Sequence

from firmhand.firmware.symbols import SymbolTable
from firmhand.formats.elf import ElfFile
from firmhand.model.errors import Unreadable
from firmhand.model.memory import Segment, Span, differences, merged, outside
from firmhand.model.target import Memory

_VECTOR_TABLE_BYTES = 64
_SAMPLE_BYTES = 16
_SAMPLED_SEGMENTS = 4
_VECTOR_CHECKSUM = Span.at(0x1C, 4)  # a reserved vector, which NXP's tools fill in when flashing
_MAX_PATCHED_BYTES = 256


class Fingerprint:
    """The bytes of an ELF that a running program leaves as they are."""

    def __init__(self, elf: ElfFile, patches: Sequence[Span] = ()) -> None:
        """`patches` are filled in after linking, with a checksum or a header."""
        self.elf = elf
        self.patches = tuple(patches)
        changing = [
            s.span for s in elf.sections if s.is_allocated and s.is_writable and not s.is_code
        ]
        self.segments = outside(elf.load_segments, changing)
        self.start = self.segments[0].start if self.segments else 0
        checksum = Span.at(self.start + _VECTOR_CHECKSUM.start, _VECTOR_CHECKSUM.length)
        self.segments = outside(self.segments, [*patches, checksum])
        self.spans = merged(segment.span for segment in self.segments)

    def as_flashed(self, image: Sequence[Segment]) -> "Fingerprint":
        """Allowing for what was filled in to make `image`, unless that is of another build."""
        patches = self.differences_from(image)
        if not patches or sum(span.length for span in patches) > _MAX_PATCHED_BYTES:
            return self
        symbols = SymbolTable(self.elf)
        for span in patches:
            symbol = symbols.at(span.start)
            if symbol and symbol.kind == "function":
                return self
        return Fingerprint(self.elf, patches)

    @property
    def has_build_id(self) -> bool:
        return self.elf.build_id is not None and self.elf.build_id.address is not None

    def overlaps(self, other: "Fingerprint") -> bool:
        return any(ours.overlap(theirs) for ours in self.spans for theirs in other.spans)

    def differences_from(self, others: Sequence[Segment]) -> list[Span]:
        return [
            span
            for ours in self.segments
            for theirs in others
            if (shared := ours.span.overlap(theirs.span))
            for span in differences(Segment(shared.start, ours.slice(shared)), theirs.slice(shared))
        ]

    def samples(self, rivals: Iterable["Fingerprint"]) -> list[Span]:
        """A few places that almost any change moves, and one that tells it from each rival."""
        spans = [span for rival in rivals for span in self.differences_from(rival.segments)[:1]]
        spans = [Span.at(span.start, min(span.length, _SAMPLE_BYTES)) for span in spans]
        if (build_id := self.elf.build_id) and build_id.address is not None:
            return [*spans, Span.at(build_id.address, len(build_id.value))]
        largest = sorted(self.spans, key=lambda span: -span.length)[:_SAMPLED_SEGMENTS]
        ends = [Span(span.end - _SAMPLE_BYTES, span.end) for span in largest]
        middles = [Span.at((span.start + span.end) // 8 * 4, _SAMPLE_BYTES) for span in largest[:1]]
        return [Span.at(self.start, _VECTOR_TABLE_BYTES), *spans, *ends, *middles]

    def is_wholly_in(self, memory: Memory) -> bool:
        try:
            return self.first_mismatch(memory, self.spans) is None
        except Unreadable:
            return False

    def is_part_of(self, image: Sequence[Segment]) -> bool:
        theirs = [segment.span for segment in image]
        is_covered = not any(any(span.without(theirs)) for span in self.spans)
        return is_covered and not self.differences_from(image)

    def first_mismatch(self, memory: Memory, spans: Iterable[Span]) -> int | None:
        for span in merged(spans):
            for segment in self.segments:
                if shared := segment.span.overlap(span):
                    expected = Segment(shared.start, segment.slice(shared))
                    if found := differences(expected, memory.read(shared.start, shared.length)):
                        return found[0].start
        return None
