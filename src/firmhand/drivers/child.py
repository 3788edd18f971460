"""Hold an SDK's object in a child process, where it can print, change directory or hang."""

import contextlib
import pickle
import queue
import subprocess
import tempfile
import threading
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any

from firmhand import system
from firmhand.model.steps import timed

_START_TIMEOUT_S = 60.0
_EXIT_TIMEOUT_S = 2.0


class ChildLost(Exception):
    """The child is gone, and nobody knows how far it got."""

    def __init__(self, *, hung: bool) -> None:
        self.hung = hung


def send(pipe: IO[bytes], message: object) -> None:
    pipe.write(pickle.dumps(message))
    pipe.flush()


def receive_all(pipe: IO[bytes], inbox: "queue.SimpleQueue[Any]") -> None:
    """Pipes cannot be read with a timeout on Windows; a queue can. None marks the end."""
    with pipe, contextlib.suppress(EOFError, OSError, pickle.UnpicklingError):
        while True:
            inbox.put(pickle.load(pipe))
    inbox.put(None)


class Child:
    def __init__(self, factory: str) -> None:
        """`factory` is "module:name" of what makes the object."""
        self._process = system.start_module(
            "firmhand.drivers.worker", factory, cwd=Path(tempfile.gettempdir()), piped=True
        )
        assert self._process.stdin is not None
        self._requests = self._process.stdin
        self._inbox: queue.SimpleQueue[Any] = queue.SimpleQueue()
        threading.Thread(
            target=receive_all, args=(self._process.stdout, self._inbox), daemon=True
        ).start()
        with timed("starting the driver"):
            self._answer(_START_TIMEOUT_S, None)

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def call(
        self,
        method: str,
        *arguments: object,
        timeout_s: float,
        progress: Callable[[float], None] | None = None,
    ) -> Any:
        """Each progress report starts `timeout_s` afresh; it is passed as the last argument."""
        try:
            send(self._requests, (method, arguments, timeout_s, progress is not None))
        except (OSError, ValueError):
            self.kill()
            raise ChildLost(hung=False) from None
        with timed(f"driver: {method}"):
            return self._answer(timeout_s, progress)

    def _answer(self, timeout_s: float, progress: Callable[[float], None] | None) -> Any:
        while True:
            try:
                message = self._inbox.get(timeout=timeout_s)
            except queue.Empty:
                self.kill()
                raise ChildLost(hung=True) from None
            if message is None:
                self.kill()
                raise ChildLost(hung=False)
            kind, value = message
            if kind == "result":
                return value
            if kind == "error":
                raise value
            if progress:
                progress(value)

    def stop(self) -> None:
        with contextlib.suppress(OSError, subprocess.TimeoutExpired):
            self._requests.close()
            self._process.wait(_EXIT_TIMEOUT_S)
        self.kill()

    def kill(self) -> None:
        self._process.kill()
        self._process.wait()
        with contextlib.suppress(OSError):
            self._requests.close()
