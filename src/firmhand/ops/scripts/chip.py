"""Where a step's bytes would go on a chip: into flash, into RAM, or nowhere."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from firmhand.bench.flash.plan import erased, flash_of, place_in_flash, sectors_under
from firmhand.formats.images import Image
from firmhand.formats.scripts.steps import Erase, EraseSectors
from firmhand.model.errors import FirmhandError
from firmhand.model.memory import MemoryMap, Segment, Span, merged
from firmhand.model.probe import Connection, ProbeInfo
from firmhand.model.target import Memory
from firmhand.ops.arguments import bad_argument
from firmhand.ops.mcu.flash_steps import main_flash
from firmhand.ops.policy.sensitive import CODE_SPACE, sensitive_place

_STM32F1_BANK_BYTES = 512 << 10


@dataclass(frozen=True)
class Chip:
    name: str
    connection: Connection
    memory: Memory | None = None  # None where no probe is asked

    @classmethod
    def unseen(cls, name: str, memory_map: MemoryMap) -> Self:
        return cls(name, Connection(ProbeInfo("", ""), name, "", "", 0, memory_map, frozenset()))

    @property
    def memory_map(self) -> MemoryMap:
        return self.connection.memory_map

    @property
    def guesses(self) -> bool:
        """That all the code space is flash, for want of both a map and a probe."""
        return self.memory is None and not self.memory_map.regions

    @cached_property
    def main_flash(self) -> list[Span]:
        return [] if self.guesses else main_flash(self.connection, self.name, self.memory)

    def place(self, spans: Sequence[Span]) -> str | None:
        return sensitive_place(self.name, spans)

    def is_flash(self, span: Span) -> bool:
        if self.guesses:
            return span.start in CODE_SPACE
        return any(region.span.overlap(span) for region in self.memory_map.of_kind("flash"))

    def in_flash(self, image: Image) -> list[Segment]:
        if self.guesses:
            return list(image.segments)
        return place_in_flash(image, self.connection, self.name)

    def split(self, image: Image, *, flash_only: bool) -> tuple[list[Segment], list[Segment]]:
        """What is to be flashed, and what is to be written."""
        if flash_only:
            return self.in_flash(image), []
        flashed = tuple(each for each in image.segments if self.is_flash(each.span))
        written = [each for each in image.segments if not self.is_flash(each.span)]
        return self.in_flash(Image(image.name, flashed)) if flashed else [], written

    def blank(self, spans: Sequence[Span]) -> list[Segment]:
        if self.guesses:
            return [Segment(span.start, bytes(span.length)) for span in spans]
        flash = flash_of(self.connection, self.name)
        return [part for span in spans for part in erased(span, flash)]

    def check_writable(self, span: Span) -> None:
        if self.place([span]):
            return
        if any(region.span.overlap(span) for region in self.memory_map.of_kind("rom")):
            raise FirmhandError("not_ram", f"{span} is in ROM.", "Check the address and `chip`.")

    def sectors(self, spans: Sequence[Span]) -> list[Span]:
        if self.guesses:
            return list(spans)
        return [s for span in spans for s in sectors_under(span, self.memory_map)]

    def erased_by(self, action: Erase | EraseSectors) -> list[Span]:
        """Empty where that takes a map which is not known."""
        if isinstance(action, EraseSectors):
            return [] if self.guesses else self._numbered(action)
        if action.span is None:
            return list(self.main_flash)
        asked = Segment(action.span.start, bytes(action.span.length))
        span = self.in_flash(Image("the range", (asked,)))[0].span
        whole = merged(self.sectors([span]))
        if not action.pad and whole != [span]:
            raise bad_argument(
                f"{span} is not made of whole sectors: those are {whole[0]}.",
                "Give that range, or write `flash erase_address pad`.",
            )
        return whole

    def _numbered(self, action: EraseSectors) -> list[Span]:
        bank, name = self.main_flash[0], self.name.lower()
        sectors = self.sectors([bank])
        is_split = name.startswith("stm32h7") or (
            name.startswith(("stm32f1", "gd32f")) and bank.length > _STM32F1_BANK_BYTES
        )
        if is_split and action.last is None:
            raise bad_argument(
                "OpenOCD may divide this chip's flash into several banks, so where the first ends "
                "is not known.",
                "Use `flash erase_address ADDRESS LENGTH`.",
            )
        last = len(sectors) - 1 if action.last is None else action.last
        if max(action.first, last) >= len(sectors):
            raise bad_argument(f"The flash at {bank} has only sectors 0 to {len(sectors) - 1}.")
        return merged(sectors[action.first : last + 1])
