"""How long a call may go on, and whether anybody still wants it."""

import threading
import time

from firmhand.model.errors import FirmhandError

TICK_S = 0.05  # how often a wait looks for a cancellation


class Deadline:
    def __init__(self, seconds: float, cancelled: threading.Event | None = None) -> None:
        self.seconds = seconds
        self._ends_s = time.monotonic() + seconds
        self._cancelled = cancelled or threading.Event()

    def renewed(self, seconds: float) -> "Deadline":
        """Another span of time for the same call."""
        return Deadline(seconds, self._cancelled)

    def passed(self) -> bool:
        """Raises instead if the call has been cancelled."""
        if self._cancelled.is_set():
            raise FirmhandError("cancelled", "The call was cancelled.", changed="")
        return time.monotonic() >= self._ends_s

    def sleep(self, seconds: float) -> None:
        """Raises as soon as the call is cancelled."""
        self._cancelled.wait(max(seconds, 0))
        self.passed()

    def check(self) -> None:
        if self.passed():
            raise FirmhandError(
                "timeout", f"The call took more than {self.seconds:g} s.", "Ask for less at once."
            )
