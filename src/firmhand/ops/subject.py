"""What a read looks at: a live board or a dump. Operations do not ask which."""

from typing import Protocol

from firmhand.bench.identified import Identified
from firmhand.model.memory import MemoryMap
from firmhand.model.target import Memory, Stopped
from firmhand.ops.call import Call, Target


class Units(Memory, Protocol):
    def read_units(self, address: int, length: int, width: int) -> bytes: ...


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
    def run(self) -> str:
        """As in `CoreStatus`."""
        ...

    def stopped(self) -> Stopped:
        """Raises `target_running`."""
        ...

    def firmware(self) -> Identified: ...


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
        return self.target.mcu.probe

    @property
    def run(self) -> str:
        state = self.target.mcu.state
        return state.run if state else "running"

    def stopped(self) -> Stopped:
        return self.target.mcu.stopped()

    def firmware(self) -> Identified:
        return self.target.mcu.firmware()
