"""Boards that one client has reserved, or that a person controls from GDB. Others may look."""

import contextlib
import math
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

import psutil

from firmhand.model.errors import FirmhandError
from firmhand.model.text import printable

_SEAT_WAIT_S = 1.0  # an IDE reconnects before its last session has been cleared away
# What others may still call while a debugger has control: freely, or until it needs a change.
_BESIDE_A_DEBUGGER = ("monitor",)
_LOOKING_FIRST = ("diagnose", "save_dump")


@dataclass(frozen=True)
class Claim:
    holder: str
    expires: float  # seconds since 1970; infinite for a debugger, which holds it until it leaves
    process: psutil.Process | None = None  # the only one that could end it

    @property
    def is_current(self) -> bool:
        try:
            process = self.process
            is_left = process and (
                not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
            )
        except psutil.NoSuchProcess:
            return False
        return not is_left and time.time() < self.expires

    @property
    def is_debugger(self) -> bool:
        return math.isinf(self.expires)

    def __str__(self) -> str:
        if self.is_debugger:
            return f"controlled by a person in {printable(self.holder)}"
        until = datetime.fromtimestamp(self.expires)
        return f"claimed by {printable(self.holder)} until {until:%H:%M:%S}"


class Claims:
    def __init__(self) -> None:
        self._lock = threading.Condition()
        self._claims: dict[str, Claim] = {}
        self._debuggers: dict[str, str] = {}

    def of(self, board: str) -> Claim | None:
        claim = self._claims.get(board)
        return claim if claim and claim.is_current else None

    def check(
        self, board: str, caller: str, operation: str = "", *, changing: bool = False
    ) -> None:
        """As an operation begins, and again with `changing` before it changes the board."""
        claim = self.of(board)
        if claim is None or claim.holder == caller:
            return
        next_step = "Reading still works. Wait, or ask its holder to `disconnect`."
        if claim.is_debugger:
            if operation in _BESIDE_A_DEBUGGER or (operation in _LOOKING_FIRST and not changing):
                return
            next_step = (
                "Reading still works, and so does `diagnose` without `halt`. Ask your user to type "
                "`monitor release` or `detach` in GDB, or to quit it."
            )
        raise FirmhandError("board_claimed", f"{board} is {claim}.", next_step)

    def take(self, board: str, caller: str, seconds: float, pid: int | None = None) -> None:
        """Renews the caller's own claim; zero seconds ends it."""
        process = None
        with contextlib.suppress(psutil.Error):  # as in another container
            process = psutil.Process(pid) if pid else None
        with self._lock:
            self.check(board, caller)
            self._claims[board] = Claim(caller, time.time() + seconds, process)

    def holds(self, board: str, caller: str) -> bool:
        return (claim := self.of(board)) is not None and claim.holder == caller

    def give_up(self, board: str, caller: str) -> None:
        with self._lock:
            if self.holds(board, caller):
                del self._claims[board]

    @contextlib.contextmanager
    def debugger(self, board: str, caller: str) -> Iterator[None]:
        """A board has room for one, and whatever it has claimed ends with it."""
        with self._lock:
            if not self._lock.wait_for(lambda: board not in self._debuggers, _SEAT_WAIT_S):
                raise FirmhandError(
                    "debugger_attached",
                    f"Another {self._debuggers[board]} is attached to {board}.",
                    "Quit that one first: there is room for one at a time.",
                )
            self._debuggers[board] = caller
        try:
            yield
        finally:
            with self._lock:
                self.give_up(board, caller)
                del self._debuggers[board]
                self._lock.notify_all()
