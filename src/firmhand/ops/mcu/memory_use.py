"""What a program uses of its chip. pyOCD's maps do not count: many are a larger sibling's."""

import contextlib
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from firmhand.bench.chips import memory_map
from firmhand.config.project import BoardConfig
from firmhand.firmware.footprint import footprint
from firmhand.formats.elf import ElfFile
from firmhand.formats.keil.projects import KeilTarget
from firmhand.model.errors import FirmhandError
from firmhand.model.memory import Span, merged

_STM32 = re.compile(r"stm32(?:w[bl]\d\w|[cfglu]\w{3})[a-z]([468bzcdefghi])", re.IGNORECASE)
_STM32_FLASH = 0x0800_0000
_STM32_FLASH_KIB = dict(
    zip("468bzcdefghi", (16, 32, 64, 128, 192, 256, 384, 512, 768, 1024, 1536, 2048), strict=True)
)


@dataclass(frozen=True)
class Use:
    bytes: int
    of: int | None  # None where the chip's size is not truly known

    def __str__(self) -> str:
        share = f" of {self.of:,} ({self.bytes / self.of:.0%})" if self.of else ""
        return f"{self.bytes:,} bytes{share}"


def memory_use(
    elf: ElfFile, board: BoardConfig, keil: KeilTarget | None, project: Path
) -> tuple[Use, Use]:
    """Of flash, and of RAM."""
    used = footprint(elf)
    flash, ram = (keil.rom, keil.ram) if keil else _chip_memories(board, project)
    return _use(used.flash, flash), _use(used.ram, ram)


def _chip_memories(board: BoardConfig, project: Path) -> tuple[Sequence[Span], Sequence[Span]]:
    if board.pack:
        with contextlib.suppress(FirmhandError):  # attaching will say what is wrong with it
            regions = [
                r for r in memory_map(board.chip_files(project)).regions if r.alias_of is None
            ]
            flash, ram = ([r.span for r in regions if r.kind == kind] for kind in ("flash", "ram"))
            return flash, ram
    if part := _STM32.match(board.chip or ""):
        return [Span.at(_STM32_FLASH, _STM32_FLASH_KIB[part[1].lower()] * 1024)], []
    return [], []


def _use(used: list[Span], memories: Sequence[Span]) -> Use:
    """Only the memories that it lies in count, and none if a part of it lies elsewhere."""
    fitted = [each for each in merged(memories) if any(span.start in each for span in used)]
    is_known = fitted and all(any(span.start in each for each in fitted) for span in used)
    size = sum(each.length for each in fitted) if is_known else None
    return Use(sum(span.length for span in used), size)
