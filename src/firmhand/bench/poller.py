"""The thread that keeps an eye on a board between calls, and gives way to them."""

import logging
import threading
import time
from typing import Protocol

from firmhand.bench.lease import Lease
from firmhand.model.errors import FirmhandError

_YIELD_S = 0.01  # to a call that has the lease or waits for it
_OVERDUE_S = 1.0  # then polling queues up, or many clients could keep a crash from being seen


class Polled(Protocol):
    """Its methods are called under the lease."""

    name: str

    @property
    def look_interval_s(self) -> float: ...

    @property
    def monitors_due_in_s(self) -> float: ...

    def poll(self, *, look: bool) -> None:
        """Without `look`, only the monitors are due."""

    def poll_failed(self, error: FirmhandError) -> None: ...

    def let_go(self, why: str) -> None: ...


class Poller:
    def __init__(self, board: Polled, lease: Lease) -> None:
        self.failed_s = -float("inf")
        self._board, self._lease = board, lease
        self._wake = threading.Event()
        self._closed_because = ""
        self._thread = threading.Thread(target=self._keep_polling, daemon=True)

    def start(self) -> None:
        self._thread.start()

    def wake(self) -> None:
        self._wake.set()

    def close(self, why: str, wait_s: float | None) -> None:
        """The thread lets go of the board, once any call in progress has ended."""
        self._closed_because = why
        self._wake.set()
        self._thread.join(wait_s)

    def _keep_polling(self) -> None:
        board = self._board
        looked_s = polled_s = time.monotonic()
        had_turn = True
        while not self._closed_because:
            wait_s = min(
                looked_s + board.look_interval_s - time.monotonic(), board.monitors_due_in_s
            )
            was_woken = self._wake.wait(max(wait_s, 0 if had_turn else _YIELD_S))
            self._wake.clear()
            if look := was_woken or time.monotonic() >= looked_s + board.look_interval_s:
                looked_s = time.monotonic()
            had_turn = False
            if self._take_lease(is_overdue=time.monotonic() > polled_s + _OVERDUE_S):
                try:
                    had_turn = self._poll(look=look)
                finally:
                    polled_s = time.monotonic()
                    self._lease.release()
        self._lease.take()
        try:
            board.let_go(self._closed_because)
        finally:
            self._lease.release()

    def _take_lease(self, *, is_overdue: bool) -> bool:
        return self._lease.take(gives_up=lambda: not is_overdue)

    def _poll(self, *, look: bool) -> bool:
        try:
            self._board.poll(look=look)
        except Exception as error:
            self.failed_s = time.monotonic()
            if isinstance(error, FirmhandError):
                self._board.poll_failed(error)
            else:
                logging.exception("polling %s", self._board.name)
            return False
        return True
