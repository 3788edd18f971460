"""What a debug probe's back end provides."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

from firmhand.model.memory import MemoryMap, Segment
from firmhand.model.target import Memory
from firmhand.model.traps import Stepped, StoppedBy, TrapLimits, Traps, Watch

Progress = Callable[[float], None]  # the fraction done
ResetMethod = Literal["system", "hardware"]

GENERIC_CHIP = "cortex_m"


@dataclass(frozen=True)
class ProbeInfo:
    id: str
    description: str

    def __str__(self) -> str:
        return f"{self.description} {self.id}".strip()


@dataclass(frozen=True)
class ProbeListing:
    probes: list[ProbeInfo]
    problems: list[str]  # kinds of probe that could not be listed


@dataclass(frozen=True)
class ChipMatch:
    """What a part number as a person types it means to the back end."""

    exact: str | None  # the only kind of match that is ever flashed
    near: list[str]  # the same family, but maybe another flash size or layout
    similar: list[str]  # only alike in spelling
    is_known_line: bool = False  # a real line of Cortex-M parts, even if the back end has none

    @property
    def can_debug(self) -> bool:
        return bool(self.exact or self.near or self.is_known_line)


@dataclass(frozen=True)
class SvdFile:
    name: str
    content: bytes


@dataclass(frozen=True)
class Wiring:
    chip: str
    wire: Literal["swd", "jtag"]
    clock_hz: int
    under_reset: bool = False


@dataclass(frozen=True)
class Connection:
    probe: ProbeInfo
    chip: str  # the back end's name for it; GENERIC_CHIP when it has no exact match
    core: str
    wire: str
    clock_hz: int
    memory_map: MemoryMap
    registers: frozenset[str]


@dataclass(frozen=True)
class CoreStatus:
    run: Literal["running", "sleeping", "halted", "locked_up", "in_reset"]
    was_reset: bool  # since the last status, other than by us
    sampled_pc: int | None  # where a running core was, if it can tell without stopping
    stopped_by: StoppedBy  # of a halted core
    matched: tuple[Watch, ...]


@dataclass(frozen=True)
class SwoData:
    data: bytes
    overran: bool = False  # so bytes are missing after these
    misframed: bool = False


class Core(Memory, Protocol):
    def status(self) -> CoreStatus: ...

    def read_units(self, address: int, length: int, width: int) -> bytes:
        """Read with accesses of exactly `width` bytes, each made once."""
        ...

    def write(self, address: int, data: bytes, width: int | None = None) -> None: ...

    def read_then_write(self, reads: Sequence[int], writes: Sequence[tuple[int, int]]) -> list[int]:
        """Words of RAM or debug registers, in one round trip where the probe can."""
        ...

    def read_registers(self, names: Sequence[str]) -> dict[str, int]: ...

    def write_register(self, name: str, value: int) -> None: ...

    def halt(self) -> None: ...

    def resume(self) -> None: ...

    def step(self) -> Stepped:
        """One instruction, with interrupts held off."""
        ...

    def trap_limits(self) -> TrapLimits: ...

    def set_traps(self, traps: Traps) -> None:
        """These and no others. A reset by us ends them."""
        ...

    def reset_and_halt(self, method: ResetMethod) -> None: ...


class Flasher(Protocol):
    def program(self, sectors: Sequence[Segment], progress: Progress) -> None:
        """Give whole sectors new content. The core is halted after a reset; RAM is used up."""
        ...


class SwoCapture(Protocol):
    def start_swo(self, baud: int) -> bool:
        """False if the probe has no SWO."""
        ...

    def read_swo(self) -> SwoData: ...

    def stop_swo(self) -> None: ...


class Catalogue(Protocol):
    def find_probes(self, probe_id: str | None) -> ProbeListing: ...

    def match_chip(self, name: str) -> ChipMatch: ...

    def find_svd(self, chip: str) -> SvdFile | None: ...


class Probe(Catalogue, Core, Flasher, SwoCapture, Protocol):
    def open(self, probe_id: str, wiring: Wiring, progress: Progress) -> Connection:
        """Attach through a probe that `find_probes` has just listed."""
        ...

    def close(self) -> None:
        """Let go, leaving the core running or halted as it is."""
        ...
