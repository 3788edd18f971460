"""What a check is given. A check is a function from an `Exam` to any number of outcomes."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from firmhand.firmware.findings.results import Outcome
from firmhand.firmware.image import Image
from firmhand.firmware.peripherals import Peripherals
from firmhand.firmware.program import Program
from firmhand.firmware.scb import RESET, Scb
from firmhand.formats.elf import ElfFile
from firmhand.model.memory import MemoryMap, Segment
from firmhand.model.target import Memory, Stopped


@dataclass(frozen=True)
class Reset:
    """One that firmhand saw and did not make."""

    seconds_ago: float


@dataclass(frozen=True)
class Exam:
    memory: Memory  # uncached, and refusing whatever a read would disturb
    stop: Stopped | None  # None while the core runs: a check never halts it, and never writes
    program: Program  # only the ELFs that the target holds
    memory_map: MemoryMap
    chip: str  # in lower case
    peripherals: Peripherals | None  # None without an SVD
    crystal_hz: int | None
    baud: int | None  # of the board's console, if it has one
    focus: str | None  # the peripheral that was asked about
    is_asked_for: bool  # this check's symptom was named, so facts are welcome; else it is "auto"
    pc_samples: tuple[int, ...]  # over a fraction of a second; only the PC of a halted core
    resets: tuple[Reset, ...]  # since firmhand last reset it, oldest first
    # Let a running target go on for some seconds, to look again. False if it stands still.
    pause: Callable[[float], bool]
    was_watched: bool = False  # firmhand has reset it and watched since, so `resets` is complete
    built: Program = field(default_factory=lambda: Program(()))  # also ELFs that it does not hold
    absent: tuple[ElfFile, ...] = ()  # the project's, which are not where they are linked
    constant: tuple[Segment, ...] = ()  # what those say never changes
    before_flash: tuple[Segment, ...] = ()  # RAM as another build left it, where that was noted

    def running_image(self) -> Image | None:
        """A bootloader and its application share RAM, and only one of them owns it just now."""
        for image in reversed(self.program.images):
            if any(image.section_at(pc) for pc in self.pc_samples):
                return image
        table = Scb.read(self.memory).vector(self.memory, RESET)
        return self.program.image_at(table & ~1) if table else None


Check = Callable[[Exam], Iterable[Outcome]]
