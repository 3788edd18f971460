"""What a read looks at: a live board or a dump. Operations do not ask which."""

from dataclasses import dataclass
from typing import Protocol, Self

from firmhand.bench.identified import Identified
from firmhand.bench.mcu.system_registers import read_mpu_regions
from firmhand.firmware.mpu import RawRegion
from firmhand.firmware.peripherals import Peripherals
from firmhand.firmware.peripherals.guard import Guard
from firmhand.firmware.program import Program
from firmhand.formats.svd import Device
from firmhand.model.errors import FirmhandError
from firmhand.model.memory import MemoryMap
from firmhand.model.target import Memory, Stopped
from firmhand.ops.call import Call, Target
from firmhand.ops.mcu import history


class Units(Memory, Protocol):
    def read_units(self, address: int, length: int, width: int) -> bytes: ...


@dataclass(frozen=True)
class KnownFirmware:
    program: Program
    problem: FirmhandError | None  # with a file that is left out of it
    warning: str = ""  # what an answer must begin with
    caveat: str = ""  # and end with

    @classmethod
    def of(cls, firmware: Identified) -> Self:
        problem = next(iter(firmware.candidates.problems), None)
        return cls(firmware.program_as_built, problem, firmware.warning)


class Subject(Protocol):
    @property
    def call(self) -> Call: ...

    @property
    def target(self) -> Target | None:
        """The live board, for the few things that only it has."""
        ...

    @property
    def chip(self) -> str: ...

    @property
    def memory_map(self) -> MemoryMap: ...

    @property
    def memory(self) -> Units:
        """Uncached, and there also while the core runs."""
        ...

    @property
    def guard(self) -> Guard:
        """Says which parts of a range `memory` refuses, and why."""
        ...

    @property
    def run(self) -> str:
        """As in `CoreStatus`."""
        ...

    def stopped(self) -> Stopped:
        """Raises `target_running`."""
        ...

    def mpu_regions(self) -> list[RawRegion]:
        """Raises `target_running`."""
        ...

    def firmware(self) -> Identified: ...

    def known_firmware(self) -> KnownFirmware:
        """The best that is known without opening a probe."""
        ...

    def svd(self) -> Device | None:
        """Opens no probe. Raises `bad_svd`."""
        ...

    def peripherals(self) -> Peripherals | None:
        """None without an SVD. Raises `bad_svd`."""
        ...

    def earlier_events(self) -> list[str]: ...

    def last_output(self) -> list[str]: ...


class Live:
    def __init__(self, target: Target) -> None:
        self.target = target
        self.call = target.call

    @property
    def chip(self) -> str:
        return self.target.board.config.chip or ""

    @property
    def memory_map(self) -> MemoryMap:
        return self.target.mcu.connection.memory_map

    @property
    def memory(self) -> Units:
        self.target.mcu.require_readable()  # or each value in turn would pass for unreadable
        return self.target.mcu.probe

    @property
    def guard(self) -> Guard:
        return self.target.mcu.probe.guard

    @property
    def run(self) -> str:
        state = self.target.mcu.state
        return state.run if state else "running"

    def stopped(self) -> Stopped:
        return self.target.mcu.stopped()

    def mpu_regions(self) -> list[RawRegion]:
        self.stopped()
        return read_mpu_regions(self.target.mcu.probe)

    def firmware(self) -> Identified:
        return self.target.mcu.firmware()

    def known_firmware(self) -> KnownFirmware:
        mcu = self.target.board.mcu
        if mcu.state and self.target.lease().state:
            try:
                return KnownFirmware.of(mcu.firmware())
            except FirmhandError as error:
                mcu.drop_if_lost(error)
        candidates = mcu.elves.candidates()
        names = ", ".join(candidate.name for candidate in candidates.configured)
        return KnownFirmware(
            mcu.elves.program(candidates.configured),
            next(iter(candidates.problems), None),
            caveat=f"From {names} as built, not checked against a board.",
        )

    def svd(self) -> Device | None:
        return self.target.board.svds.device(self.target.attached_probe)

    def peripherals(self) -> Peripherals | None:
        memory = self.memory
        device = self.svd()
        return Peripherals(device, memory) if device else None

    def earlier_events(self) -> list[str]:
        return history.earlier_events(self.target)

    def last_output(self) -> list[str]:
        return history.last_output(self.target)
