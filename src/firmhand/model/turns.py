"""A lock that is given in the order in which it was asked for."""

import threading
from collections import deque
from collections.abc import Callable

from firmhand.model.deadline import TICK_S


class Turns:
    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._queue: deque[object] = deque()  # the first has its turn

    def take(self, gives_up: Callable[[], bool | None] = lambda: False) -> bool:
        """`gives_up` is asked now and then during a wait, and may raise."""
        with self._changed:
            self._queue.append(place := object())
            try:
                while self._queue[0] is not place and not gives_up():
                    self._changed.wait(TICK_S)
            except BaseException:
                self._leave(place)
                raise
            if not (has_turn := self._queue[0] is place):
                self._leave(place)
            return has_turn

    def release(self) -> None:
        with self._changed:
            self._leave(self._queue[0])

    def _leave(self, place: object) -> None:
        self._queue.remove(place)
        self._changed.notify_all()
