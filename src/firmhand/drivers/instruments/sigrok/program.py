"""Find and run sigrok-cli. Its exit status misleads, so callers judge by what it printed."""

import contextlib
import os
import queue
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from firmhand import system
from firmhand.model.deadline import TICK_S, Deadline
from firmhand.model.errors import FirmhandError
from firmhand.model.text import clipped, printable

_CHUNK_BYTES = 1 << 20
_ERROR_BYTES = 1 << 16
_EXIT_S = 2.0
_FEW_BYTES, _GATHER_S = 2048, 0.005


def find_sigrok() -> str:
    if found := system.locate_sigrok():
        return str(found)
    raise FirmhandError(
        "program_unavailable",
        "sigrok-cli, which drives logic analysers and decodes protocols, is not on the PATH.",
        system.sigrok_install_hint(),
    )


class Sigrok:
    """A running sigrok-cli. Close it, or use it in a `with`.

    `gathers` is for a run that is in no hurry: waking for each line costs more than parsing it.
    """

    def __init__(
        self, arguments: Sequence[str], folder: Path | None = None, *, gathers: bool = False
    ) -> None:
        program = find_sigrok()
        self._errors = tempfile.TemporaryFile("a+b")  # noqa: SIM115
        try:
            self._process = subprocess.Popen(
                [program, *arguments],
                cwd=folder,
                stdin=subprocess.PIPE,  # at its end of file, `--continuous` would stop at once
                stdout=subprocess.PIPE,
                stderr=self._errors,
                bufsize=0,
                creationflags=system.no_window(),
            )
        except OSError as error:
            self._errors.close()
            raise FirmhandError(
                "program_unavailable",
                f"`{printable(program)}` cannot be started: {error.strerror}.",
                "Install sigrok-cli again.",
            ) from None
        self._chunks: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        self._has_ended = False
        threading.Thread(target=self._hear, args=(gathers,), daemon=True).start()

    def _hear(self, gathers: bool) -> None:
        """Never waits for the reader: an analyser whose output backs up loses samples."""
        assert self._process.stdout
        with self._process.stdout as output:
            while data := output.read(_CHUNK_BYTES):
                self._chunks.put(data)
                if gathers and len(data) < _FEW_BYTES:
                    time.sleep(_GATHER_S)
        self._process.wait()
        self._chunks.put(None)

    def read(self, timeout_s: float = TICK_S) -> bytes | None:
        """The next piece of its output: empty if none came in time, None once it has ended."""
        if self._has_ended:
            return None
        try:
            data = self._chunks.get(timeout=timeout_s)
        except queue.Empty:
            return b""
        self._has_ended = data is None
        return data

    def chunks(self, deadline: Deadline) -> Iterator[bytes]:
        """All its output. Raises when the deadline passes."""
        while (data := self.read()) is not None:
            deadline.check()
            if data:
                yield data

    @property
    def status(self) -> int | None:
        """None while it runs."""
        return self._process.poll()

    @property
    def errors(self) -> list[str]:
        """The last lines of its error output so far, where `--loglevel` also writes."""
        self._errors.seek(max(self._errors.seek(0, os.SEEK_END) - _ERROR_BYTES, 0))
        lines = self._errors.read().decode(errors="replace").splitlines()
        return [clipped(printable(line.strip()), 300) for line in lines if line.strip()]

    def stop(self, grace_s: float = 0.0) -> None:
        """Within `grace_s`, a key press lets `--continuous` finish. Output can still be read."""
        assert self._process.stdin
        with contextlib.suppress(OSError, ValueError, subprocess.TimeoutExpired):
            self._process.stdin.write(b"\n")
            self._process.wait(grace_s)
        self._process.kill()
        with contextlib.suppress(subprocess.TimeoutExpired):  # it may be stuck in a USB call
            self._process.wait(_EXIT_S)
        self._process.stdin.close()

    def close(self) -> None:
        self.stop()
        self._errors.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


@dataclass(frozen=True)
class Ran:
    status: int | None
    output: bytes
    errors: list[str]

    @property
    def text(self) -> str:
        return self.output.decode(errors="replace")


def run_sigrok(arguments: Sequence[str], deadline: Deadline, folder: Path | None = None) -> Ran:
    with Sigrok(arguments, folder, gathers=True) as sigrok:
        output = b"".join(sigrok.chunks(deadline))
        return Ran(sigrok.status, output, sigrok.errors)
