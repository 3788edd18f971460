"""What the debug components need of a CPU and its bus."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable

from firmhand.sim.architecture import HaltReason
from firmhand.sim.boards import Board
from firmhand.sim.coresight.core_debug import CoreDebug


class Machine(ABC):
    """A board. It begins held in reset. Callers hold the simulator's lock."""

    def __init__(self, board: Board) -> None:
        self.board = board
        self.halted = False
        self.locked_up = False
        self.in_reset = True
        self.resets = 0
        self.slices = 0
        """How often the host has been asked to execute instructions."""
        self.wake = threading.Event()
        """Set, from any thread, to have `advance` called soon."""
        self.swo_pin: Callable[[bytes, float], None] = lambda data, baud: None
        self.debug = CoreDebug(self)
        self.followers: list[Machine] = []
        """The chip's other cores, which share its resets and its power."""

    @property
    def running(self) -> bool:
        return not (self.halted or self.locked_up or self.in_reset)

    def enter_reset(self, *, core_only: bool = False) -> None:
        self._stop()
        self._reset(core_only=core_only)
        self.halted = self.locked_up = False
        self.in_reset = True
        self.debug.note_reset()
        for core in () if core_only else self.followers:
            core.enter_reset()

    def leave_reset(self) -> None:
        self._fetch_reset_vector()
        self.in_reset = False
        self.resets += 1
        if reason := self.debug.reason_to_halt_after_reset():
            self.halt(reason)
        else:
            self.resume()
        for core in self.followers:
            if core.in_reset:
                core.leave_reset()

    def reset(self, *, core_only: bool = False) -> None:
        if not self.in_reset:
            self.enter_reset(core_only=core_only)
            self.leave_reset()

    def reset_by_watchdog(self) -> None:
        self.reset()

    def is_in_deep_sleep(self) -> bool:
        return False

    def is_debuggable_in_deep_sleep(self) -> bool:
        return False

    def lose_power(self) -> None:
        self.debug = CoreDebug(self)
        self.traps_changed()
        for core in self.followers:
            core.lose_power()

    def foresee_power(self, on: bool) -> None:  # noqa: B027 - most boards have nothing to do
        """Called as power comes or goes, before the reset that this ends or begins."""

    def drive_pin(self, name: str, is_high: bool) -> None:
        raise ValueError(f"the pins of {self.board.name} cannot be driven")

    def send_trace(self, data: bytes, bit_cycles: int) -> None:
        if clock_hz := self.trace_clock_hz():
            self.swo_pin(data, clock_hz / bit_cycles)

    def trace_clock_hz(self) -> int:
        """Zero while the trace port has no pin."""
        return 0

    def halt(self, reason: HaltReason) -> None:
        self._stop()
        self.halted = True
        self.locked_up = False
        self.debug.halt_reasons |= reason

    def resume(self) -> None:
        self.halted = False
        self._start()
        self.wake.set()

    @abstractmethod
    def advance(self) -> float | None:
        """Let time pass. Returns the seconds until the next call, or None to wait for `wake`."""

    @abstractmethod
    def step(self) -> None:
        """Execute one instruction of a halted core, and halt again."""

    @abstractmethod
    def is_sleeping(self) -> bool: ...

    @abstractmethod
    def cycles(self) -> int: ...

    @abstractmethod
    def time_s(self) -> float:
        """The board's own time since the simulator started."""

    @abstractmethod
    def read(self, address: int, size: int) -> int:
        """An aligned access by the debugger, of 1, 2 or 4 bytes. May raise `BusError`."""

    @abstractmethod
    def write(self, address: int, size: int, value: int) -> None: ...

    @abstractmethod
    def peek(self, address: int, length: int) -> bytes:
        """Read, whatever protection there is."""

    @abstractmethod
    def poke(self, address: int, data: bytes) -> None:
        """Write, to flash as to RAM."""

    @abstractmethod
    def read_register(self, selector: int) -> int:
        """Zero for a register that the core does not have."""

    @abstractmethod
    def write_register(self, selector: int, value: int) -> None: ...

    @abstractmethod
    def traps_changed(self) -> None:
        """The debug unit's breakpoints, watchpoints or vector catch may be different."""

    @abstractmethod
    def receive(self, data: bytes) -> None:
        """Bytes for the UART. Called from another thread, without the lock."""

    @abstractmethod
    def _start(self) -> None: ...

    @abstractmethod
    def _stop(self) -> None: ...

    @abstractmethod
    def _reset(self, *, core_only: bool) -> None: ...

    @abstractmethod
    def _fetch_reset_vector(self) -> None: ...
