"""Keep the state file up to date. Nothing here waits for a device."""

import json
import os
import time
from pathlib import Path
from typing import TYPE_CHECKING

from firmhand.bench.bench import Bench
from firmhand.bench.board import Board
from firmhand.config.loading import ProjectFiles
from firmhand.config.paths import write_atomically
from firmhand.config.state_file import FORMAT, state_path
from firmhand.journal.store import Filter
from firmhand.model.errors import FirmhandError
from firmhand.model.events import Kind

if TYPE_CHECKING:
    from firmhand.config.state_file import BoardState, State

_CRASHES = (Kind.FAULT, Kind.OOPS)
_PROBE_SILENCE_S = 5.0


class Publisher:
    def __init__(self, bench: Bench, port: int) -> None:
        self._bench, self._port = bench, port
        self._path = Path(state_path(str(bench.project)))
        self._cursor = bench.journal.cursor
        self._last_crashes: dict[str, tuple[float, str]] = {}
        self._stamp: object = None  # of project files that were found to name no device
        self._busy_s: dict[str, float] = {}

    def publish(self, left_free: set[str]) -> None:
        problem = self._problem()
        self._read_journal()
        state: State = {
            "format": FORMAT,
            "pid": os.getpid(),
            "port": self._port,
            "problem": problem.seen if problem else None,
            "boards": [
                self._state_of(board, is_left_free=name in left_free)
                for name, board in self._bench.boards.items()
            ],
            "left_free": sorted(left_free),
        }
        if (content := json.dumps(state).encode()) != self._published():
            try:
                write_atomically(self._path, content, mode=0o600)
            except OSError:
                with self._path.open("r+b") as file:  # which needs no more room on a full disk
                    file.write(content)
                    file.truncate()
        os.utime(self._path, (now := time.time(), now))  # by our clock, not a file server's

    def _published(self) -> bytes:
        try:
            return self._path.read_bytes()
        except FileNotFoundError:
            return b""

    def _problem(self) -> FirmhandError | None:
        is_empty = not self._bench.boards and not self._bench.instruments.all
        if is_empty and (stamp := ProjectFiles.stamp(self._bench.project)) != self._stamp:
            try:
                self._bench.refresh()
            except FirmhandError as error:
                return error
            self._stamp = stamp
        return self._bench.problem

    def _read_journal(self) -> None:
        if (head := self._bench.journal.cursor) == self._cursor:
            return
        for event in self._bench.journal.after(self._cursor, Filter(kinds=_CRASHES), head):
            self._last_crashes[event.board] = (event.time, event.text)
        self._cursor = head

    def _state_of(self, board: Board, *, is_left_free: bool) -> "BoardState":
        state, summary, console = board.state_name, board.describe(), board.console
        trouble = None if is_left_free else _trouble_of(board)
        if is_left_free:
            state = "released"
        elif board.place.is_missing:
            state = "unacquired"
        elif self._has_silent_probe(board):
            state, trouble = "unknown", "has a probe that does not answer"
            summary = f"{board.name}: state unknown"
        elif state == "disconnected" and not trouble:
            state = "unwatched"
        elif state == "unknown" and console and not board.linux:
            state = "logging" if console.is_open else "disconnected" if trouble else "unwatched"
        return {
            "name": board.name,
            "state": state,
            "summary": summary,
            "trouble": trouble,
            "last_crash": self._last_crashes.get(board.name),
            "console": console.address if console else None,
        }

    def _has_silent_probe(self, board: Board) -> bool:
        """A probe that hangs is given a long time, during which its last answer grows stale."""
        if board.busy_with:
            self._busy_s[board.name] = time.monotonic()
        heard_s = max(board.mcu.observed_s, self._busy_s.get(board.name, 0))
        return board.mcu.state is not None and time.monotonic() - heard_s > _PROBE_SILENCE_S


def _trouble_of(board: Board) -> str | None:
    state, core = board.state_name, board.mcu.state
    if board.place.is_missing:
        return "has lost its place on the farm" if board.place.was_lost else None
    if state == "crashed" or (core and core.crash):
        return "has crashed"
    if state == "hung":
        return "has hung"
    if board.is_powered_off:
        return None
    if board.mcu.link.problem and not core:
        return "cannot be reached through its probe"
    if board.console and board.console.problem:
        return "has no working console"
    return None
