"""One client at a time types at a board and reads the reply, or each would get the other's."""

import contextlib
import math
import threading
import time
from collections.abc import Callable, Iterator

from firmhand.model.deadline import TICK_S, Deadline
from firmhand.model.turns import Turns

_REPLY_S = 2.0  # a longer wait may be for something that another client has to type


class Floor:
    def __init__(self) -> None:
        self._next = Turns()
        self._over = threading.Event()
        self._over.set()
        self._ends_s = math.inf

    @contextlib.contextmanager
    def taken(self, deadline: Deadline) -> Iterator[Callable[[], None]]:
        """Before the board's lease. Yields what is to be called once the typing is done."""
        self._next.take(deadline.check)
        try:
            while not self._over.wait(TICK_S) and time.monotonic() < self._ends_s:
                deadline.check()
            self._over = over = threading.Event()
            self._ends_s = math.inf
        finally:
            self._next.release()
        try:
            yield self._note_typed
        finally:
            over.set()

    def _note_typed(self) -> None:
        self._ends_s = time.monotonic() + _REPLY_S
