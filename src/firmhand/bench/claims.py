"""Boards that one client has reserved. Others may still look."""

import threading
import time
from dataclasses import dataclass
from datetime import datetime

from firmhand.model.errors import FirmhandError
from firmhand.model.text import printable


@dataclass(frozen=True)
class Claim:
    holder: str
    expires: float  # seconds since 1970

    def __str__(self) -> str:
        until = datetime.fromtimestamp(self.expires)
        return f"claimed by {printable(self.holder)} until {until:%H:%M:%S}"


class Claims:
    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._claims: dict[str, Claim] = {}

    def of(self, board: str) -> Claim | None:
        claim = self._claims.get(board)
        return claim if claim and time.time() < claim.expires else None

    def check(self, board: str, caller: str) -> None:
        if (claim := self.of(board)) and claim.holder != caller:
            raise FirmhandError(
                "board_claimed",
                f"{board} is {claim}.",
                "Reading still works. Wait, or ask its holder to `disconnect`.",
            )

    def take(self, board: str, caller: str, seconds: float) -> None:
        """Renews the caller's own claim; zero seconds ends it."""
        with self._lock:
            self.check(board, caller)
            self._claims[board] = Claim(caller, time.time() + seconds)
