"""When to try a lost link again."""

import time
from collections.abc import Callable

_FIRST_RETRY_S = 1.0
_LAST_RETRY_S = 30.0
_STABLE_S = 60.0


class Backoff:
    """A link that comes back only briefly keeps its long delay, so that two clients of one port
    do not kick each other off every second."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._delay_s = _FIRST_RETRY_S
        self._retry_at = self._connected_at = clock()
        self._lost_at: float | None = None

    @property
    def is_due(self) -> bool:
        return self._clock() >= self._retry_at

    def connected(self) -> float | None:
        """How long the link was gone, if it was lost."""
        self._connected_at = self._clock()
        lost_at, self._lost_at = self._lost_at, None
        return None if lost_at is None else self._connected_at - lost_at

    def lost(self) -> None:
        self._lost_at = self._clock()
        if self._lost_at - self._connected_at >= _STABLE_S:
            self._delay_s = _FIRST_RETRY_S
        self.put_off()

    def put_off(self) -> None:
        self._retry_at = self._clock() + self._delay_s
        self._delay_s = min(2 * self._delay_s, _LAST_RETRY_S)
