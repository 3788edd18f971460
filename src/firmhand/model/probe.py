"""What a debug probe's back end provides."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import Literal, Protocol

from firmhand.model.errors import FirmhandError
from firmhand.model.memory import MemoryMap, Segment, Span
from firmhand.model.target import Memory
from firmhand.model.traps import Stepped, StoppedBy, TrapLimits, Traps, Watch

Progress = Callable[[float], None]  # the fraction done
ResetMethod = Literal["system", "hardware"]

Backend = Literal["pyocd", "jlink", "gdb", "probe-rs"]

GENERIC_CHIP = "cortex_m"


class Ability(StrEnum):
    """What not every back end has. Each completes "it cannot ..."."""

    QUIET_ATTACH = "attach without halting"
    READ_RUNNING = "read a running core"
    SAMPLE_PC = "sample a running core's PC"
    NOTICE_RESETS = "notice a reset"
    WATCH = "set watchpoints"
    CATCH = "catch faults and resets"
    RESET = "reset"
    HARDWARE_RESET = "pull the reset line"
    UNDER_RESET = "connect under reset"
    FLASH = "flash"
    SWO = "capture SWO"
    DAP = "reach DP and AP registers"
    CHOOSE_CORE = "choose a core"
    KEEP_HALT = "keep the core halted once it lets go"
    ARM_RUNNING = "change a running core's breakpoints"
    WRITE_DEVICES = "write to peripheral registers"


def unsupported(ability: Ability, why: str) -> FirmhandError:
    return FirmhandError(
        "unsupported",
        f"This board's back end cannot {ability}: {why}.",
        ("Call `halt` first, if stopping it is safe. " if ability is Ability.READ_RUNNING else "")
        + '`discover` with kind="support" compares the back ends.',
    )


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
class ChipFiles:
    """What a project has brought along for its chip."""

    chip: str
    pack: Path | None = None
    algorithms: tuple[Path, ...] = ()  # FLM files
    ram: Span | None = None


@dataclass(frozen=True)
class Wiring:
    chip: str
    wire: Literal["swd", "jtag"]
    clock_hz: int
    under_reset: bool = False
    core: int | None = None  # None for the chip's main one


@dataclass(frozen=True)
class Connection:
    probe: ProbeInfo
    chip: str  # the back end's name for it; GENERIC_CHIP when it has no exact match
    core: str
    wire: str
    clock_hz: int
    memory_map: MemoryMap
    registers: frozenset[str]
    lacks: dict[Ability, str] = field(default_factory=dict)  # each with the reason
    cores: tuple[str, ...] = ()  # their names, by number; empty if the back end cannot tell
    core_number: int = 0
    can_exchange: bool = False  # block reads and writes can share one round trip

    @property
    def which_core(self) -> str:
        several = f", core {self.core_number} of {len(self.cores)}" if len(self.cores) > 1 else ""
        return f"{self.core}{several}"

    @property
    def route(self) -> str:
        """A GDB server does not tell its clock, which is then 0."""
        wiring = f", {self.wire.upper()} at {self.clock_hz // 1000:,} kHz" if self.clock_hz else ""
        return f"{self.probe}{wiring}"

    def require(self, ability: Ability) -> None:
        if ability in self.lacks:
            raise unsupported(ability, self.lacks[ability])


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
    def define_chip(self, files: ChipFiles) -> None:
        """Before any other call."""
        ...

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
