"""The right to use a board or an instrument: one thread at a time, in the order of asking."""

import threading
from collections.abc import Callable

from firmhand.model.turns import Turns


class Lease:
    """Its holder may take it again, and keeps the first purpose."""

    def __init__(self) -> None:
        self._turns = Turns()
        self._holder: threading.Thread | None = None
        self._depth = 0
        self.purpose: str | None = None

    @property
    def is_mine(self) -> bool:
        return self._holder is threading.current_thread()

    def take(
        self, purpose: str | None = None, gives_up: Callable[[], bool] = lambda: False
    ) -> bool:
        """`gives_up` is asked now and then during a wait, and may raise."""
        if not self.is_mine:
            if not self._turns.take(gives_up):
                return False
            self._holder, self.purpose = threading.current_thread(), purpose
        self._depth += 1
        return True

    def release(self) -> None:
        self._depth -= 1
        if not self._depth:
            self._holder = self.purpose = None
            self._turns.release()
