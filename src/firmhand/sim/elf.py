"""The bytes that an ELF file puts into a chip."""

from pathlib import Path

from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile

from firmhand.sim.errors import SimulatorError

MAX_SEGMENT_BYTES = 64 * 1024 * 1024


def read_segments(path: Path) -> list[tuple[int, bytes]]:
    """Each segment's load address and content."""
    try:
        with path.open("rb") as stream:
            segments = _segments(ELFFile(stream))
    except OSError as error:
        raise SimulatorError(f"Cannot read {path}: {error.strerror}.") from error
    except (ELFError, OverflowError, ValueError) as error:
        raise SimulatorError(f"{path} is not a usable ELF file: {error}.") from error
    if not segments:
        raise SimulatorError(f"{path} has nothing to load. Give a linked program.")
    return segments


def _segments(elf: ELFFile) -> list[tuple[int, bytes]]:
    if elf["e_machine"] != "EM_ARM" or not elf.little_endian:
        raise ELFError(f"it is for {elf.get_machine_arch()}, not for a little-endian Cortex-M")
    segments = []
    for segment in elf.iter_segments("PT_LOAD"):
        length = segment["p_filesz"]
        if length > MAX_SEGMENT_BYTES or len(data := segment.data()) != length:
            raise ELFError("it is truncated")
        # A linker puts the file's own headers in front of code that does not begin a page.
        skipped = 0
        if segment["p_offset"] == 0:
            starts = (s["sh_offset"] for s in elf.iter_sections() if s["sh_addr"] or s["sh_flags"])
            skipped = min((start for start in starts if start), default=0)
        if data[skipped:]:
            segments.append((segment["p_paddr"] + skipped, data[skipped:]))
    return segments
