"""Run a program of the user's on this computer, with a time limit, and hear what it prints."""

import contextlib
import os
import re
import subprocess
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from firmhand import system
from firmhand.model.deadline import TICK_S, Deadline
from firmhand.model.errors import FirmhandError
from firmhand.model.text import clipped, in_quotes, printable

MAX_LOG_BYTES = 64 << 20
_KEPT_LINES = 2000
_QUOTED_LINES = 6
_LINE_BYTES = 4096
_DRAIN_S = 1.0  # a child that the program has left running may keep the pipe open for ever
_BREAKS = re.compile(rb"[\r\n\x08]+|\x1b\[[0-9;?]*[A-HJK]")  # progress bars redraw their line
_COLOURS = re.compile(r"\x1b\[[0-9;]*m")


@dataclass(frozen=True)
class Ended:
    status: int | None  # None if it ran out of time
    lines: list[str]
    seconds: float

    @property
    def ok(self) -> bool:
        return self.status == 0

    @property
    def last_lines(self) -> list[str]:
        return [clipped(line, 200) for line in self.lines[-_QUOTED_LINES:]]

    def __str__(self) -> str:
        """Ends a sentence that begins with the program."""
        how = f"ended with status {self.status}"
        if self.status is None:
            how = f"was stopped after {self.seconds:.0f} s"
        return (
            f"{how}, saying {in_quotes(' | '.join(self.last_lines))}." if self.lines else f"{how}."
        )


@contextlib.contextmanager
def guarded(process: "subprocess.Popen[bytes]", outlives_s: float = 0.0) -> Iterator[None]:
    """It ends with the block, or `outlives_s` after firmhand is killed within it."""
    with contextlib.ExitStack() as ending:
        try:
            arguments, anywhere = (str(process.pid), str(outlives_s)), Path(sys.prefix)
            output = process.stdout if outlives_s else None
            guard = system.start_module(
                "firmhand.drivers.guard", *arguments, cwd=anywhere, log=output, piped=True
            )
            ending.callback(ending.enter_context(guard).kill)
            yield
        finally:
            system.end_program(process)
            process.wait()


def run_program(
    command: str | list[str],
    folder: Path,
    timeout_s: float,
    *,
    feed: Iterable[bytes] = (),
    on_line: Callable[[str], None] | None = None,
    outlives_us: bool = True,
) -> Ended:
    """Text goes to the system's shell, and a list to no shell. `feed` may raise, to stop it.

    If firmhand is killed, one that `outlives_us` may finish, as a flash must.
    """
    started_s = time.monotonic()
    try:
        process = system.start_program(command, folder)
    except OSError as error:
        raise _unavailable(command, error) from None
    assert process.stdin and process.stdout
    lines: deque[str] = deque(maxlen=_KEPT_LINES)
    reader = threading.Thread(target=_hear, args=(process.stdout, lines, on_line), daemon=True)
    was_stopped = threading.Event()  # its status cannot tell: asked to end, it may answer 0

    def stop() -> None:
        was_stopped.set()
        system.end_program(process)

    limit = threading.Timer(timeout_s, stop)
    limit.start()
    try:
        with guarded(process, timeout_s if outlives_us else 0):
            reader.start()  # only now, since it closes the pipe that the guard is given
            with contextlib.suppress(BrokenPipeError), process.stdin:  # its status says why
                process.stdin.writelines(feed)
            status = process.wait()
    finally:
        limit.cancel()
    seconds = time.monotonic() - started_s
    reader.join(_DRAIN_S)
    return Ended(None if was_stopped.is_set() else status, list(lines.copy()), seconds)


def run_logged(
    command: str | list[str],
    folder: Path,
    log: Path,
    deadline: Deadline,
    *,
    outlives_us: bool = False,
) -> int | None:
    """Its status, or None if the deadline passed. All that it prints is added to `log`."""
    with log.open("ab") as output:
        try:
            process = system.start_logged(command, folder, output)
        except OSError as error:
            raise _unavailable(command, error) from None
        with guarded(process, deadline.seconds if outlives_us else 0):
            while not deadline.passed():
                with contextlib.suppress(subprocess.TimeoutExpired):
                    return process.wait(TICK_S)
                if os.fstat(output.fileno()).st_size > MAX_LOG_BYTES:
                    raise FirmhandError(
                        "too_much_output",
                        f"The program was stopped after printing {MAX_LOG_BYTES >> 20} MiB.",
                        f"See what it repeats in {log}.",
                        changed="",
                    )
            return None


def _unavailable(command: str | list[str], error: OSError) -> FirmhandError:
    name = command if isinstance(command, str) else command[0]
    return FirmhandError(
        "program_unavailable",
        f"`{printable(name)}` cannot be started: {error.strerror}.",
        "Install it, or give its whole path in the project file.",
    )


def plain_line(raw: bytes) -> str:
    return printable(_COLOURS.sub("", raw.decode(errors="replace")).strip())


def _hear(output: IO[bytes], lines: deque[str], on_line: Callable[[str], None] | None) -> None:
    def keep(raw: bytes) -> None:
        if line := plain_line(raw):
            lines.append(line)
            if on_line:
                on_line(line)

    with output:
        rest = b""
        while data := os.read(output.fileno(), _LINE_BYTES):
            *whole, rest = _BREAKS.split(rest[-_LINE_BYTES:] + data)
            for raw in whole:
                keep(raw)
        keep(rest)
