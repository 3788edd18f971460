"""One daemon after another: wait for the last one to end, and say if it did not end in order.

This is kept outside the project, since `git clean` takes away the lock that elects a daemon.
"""

import contextlib
import os
import time
from collections.abc import Iterator
from pathlib import Path

import psutil
from filelock import FileLock, Timeout

from firmhand.config.grants import project_record
from firmhand.journal.store import Filter, Journal
from firmhand.model.deadline import TICK_S
from firmhand.model.errors import FirmhandError
from firmhand.model.events import Kind, Source

_WAIT_S = 20.0
_OWNER_VARIABLE = "FIRMHAND_DAEMON_OF"
_HELPERS = {"firmhand.drivers.worker", "firmhand.drivers.guard"}
_GONE = "Its breakpoints, monitors, claims, jobs, servers and held buttons have ended with it"


def mark_children(project: Path) -> None:
    """So that the next daemon can tell which processes were ours."""
    os.environ[_OWNER_VARIABLE] = str(project.resolve())


class Succession:
    def __init__(self, project: Path) -> None:
        self._project = project.resolve()
        self._mark = project_record(self._project, "daemon").with_suffix(".running")

    @contextlib.contextmanager
    def turn(self) -> Iterator[None]:
        try:
            lock = FileLock(self._mark.with_suffix(".lock")).acquire(_WAIT_S)
        except Timeout:
            raise FirmhandError(
                "daemon_busy",
                "An earlier daemon, whose files in .firmhand/ were deleted, is still finishing.",
                "Call again in a minute.",
            ) from None
        with lock:
            self._orphans = list(self._find_orphans()) if self._mark.exists() else []
            yield

    def begin(self, journal: Journal) -> None:
        if self._mark.exists():
            text = "the last daemon was killed, or its files in .firmhand/ were deleted"
            # A start that has failed since then has only noted this, and put switches back.
            earlier = journal.latest(Filter(), up_to=journal.opened_at)
            if last := next((e for e in earlier if e.board and e.source != Source.SWITCH), None):
                text = (
                    f"the last daemon was killed or crashed: output after {last.clock} is missing"
                )
            journal.add("", Source.OPERATION, Kind.GAP, f"{text}. {_GONE}")
        with contextlib.suppress(OSError):
            self._mark.touch()

    def await_orphans(self) -> None:
        """A killed daemon's driver or flasher finishes its write, which nothing may disturb."""
        ends_s = time.monotonic() + _WAIT_S
        for orphan in self._orphans:
            while _is_running(orphan):
                if time.monotonic() > ends_s:
                    raise FirmhandError(
                        "daemon_busy",
                        f"Process {orphan.pid}, of a killed daemon, is still finishing a flash.",
                        "Leave the board alone, and call again in a minute. It has a time limit.",
                    )
                time.sleep(TICK_S)

    def _find_orphans(self) -> Iterator[psutil.Process]:
        for process in psutil.process_iter():
            with contextlib.suppress(psutil.Error):
                is_helper = _HELPERS.intersection(process.cmdline())
                if is_helper and process.environ().get(_OWNER_VARIABLE) == str(self._project):
                    yield process

    def end_in_order(self) -> None:
        self._mark.unlink(missing_ok=True)


def _is_running(process: psutil.Process) -> bool:
    with contextlib.suppress(psutil.Error):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False
