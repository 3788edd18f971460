"""All the live state of one project."""

import threading
import time
from pathlib import Path
from types import TracebackType
from typing import Self

from firmhand.bench.board import Board
from firmhand.bench.claims import Claims
from firmhand.bench.farm.holds import Holds
from firmhand.bench.instruments.group import Instruments
from firmhand.bench.instruments.instrument import Instrument
from firmhand.bench.switches import Switches
from firmhand.config.loading import ProjectFiles
from firmhand.config.paths import PROJECT_FILE, runtime_folder
from firmhand.config.project import ProjectConfig
from firmhand.journal.store import Journal
from firmhand.model.errors import FirmhandError
from firmhand.model.text import printable, suggestion

PROBE_IDLE_S = 120.0
_CLOSE_WAIT_S = 2.0


class Bench:
    def __init__(
        self, project: Path, probe_idle_s: float = PROBE_IDLE_S, journal: Path | None = None
    ) -> None:
        self.project = project.resolve()
        self.project_file = self.project / PROJECT_FILE
        self.runtime = runtime_folder(self.project)
        self.journal = Journal(journal or self.runtime / "journal.sqlite")
        self.started_s = time.monotonic()
        self.config = ProjectConfig()
        self.boards: dict[str, Board] = {}
        self.problem: FirmhandError | None = None
        self.claims = Claims()
        self.instruments = Instruments(self.journal, self.project, probe_idle_s)
        self.editing = threading.Lock()
        self._probe_idle_s = probe_idle_s
        self._files = ProjectFiles(self.project)
        self._reconciling = threading.Lock()
        self.switches = Switches(self.project, self.journal, self._current_instrument)
        self.holds = Holds(self.project, self.journal, self.switches.restore_at)
        self._leaving: list[Board] = []  # which may still be giving a place back
        self.switches.recover()

    def _current_instrument(self, name: str) -> Instrument:
        """Switches are put back at the start, before any call has had the project file read."""
        if name not in self.instruments.all:
            self.refresh()
        return self.instruments.find(name)

    def refresh(self) -> None:
        """Bring the boards and instruments into line with the project file. After a broken edit
        the last good one stays, if there has been one, and `problem` says so."""
        try:
            if ProjectFiles.read(self.project) != self._files:
                self._reconcile()
            self.problem = None
        except FirmhandError as error:
            if not self.boards and not self.instruments.all:
                raise
            self.problem = error

    def _reconcile(self) -> None:
        with self._reconciling:
            files = ProjectFiles.read(self.project)
            config = files.parse()
            for name in self.boards.keys() - config.boards.keys():
                if self.boards[name].config.place:
                    self._leaving.append(self.boards[name])
                self.boards[name].close("it has left the project file", _CLOSE_WAIT_S)
            self.boards = {name: self._board_for(name, config) for name in config.boards}
            self.instruments.reconfigure(config.instruments)
            self.config, self._files = config, files

    def _board_for(self, name: str, config: ProjectConfig) -> Board:
        if board := self.boards.get(name):
            board.reconfigure(config.boards[name])
            return board
        idle_s = self._probe_idle_s
        return Board(name, config.boards[name], self.journal, self.project, idle_s, self.holds)

    def board(self, name: str | None) -> Board:
        boards = self.boards
        if name is None and len(boards) == 1:
            return next(iter(boards.values()))
        if name in boards:
            return boards[name]
        if name in self.instruments.all:
            raise FirmhandError(
                "unknown_board",
                f"{name} is an instrument, and not a board.",
                "`read_instrument` tells what it can do.",
            )
        if not boards:
            raise FirmhandError(
                "no_board",
                f"No board is set up in {self.project_file}.",
                "Call `discover` to see what is attached, then `configure` with its chip.",
            )
        known = f"The boards are: {', '.join(boards)}."
        if name is None:
            raise FirmhandError(
                "which_board", "The project has several boards.", f"Give `board`. {known}"
            )
        raise FirmhandError(
            "unknown_board",
            f"There is no board called {printable(name)}.",
            f"{suggestion(name, boards)} {known}".strip(),
        )

    def means_instrument(self, board: str | None) -> bool:
        """Whether what was given as a board, or left out, can only be an instrument."""
        return board in self.instruments.all or bool(self.instruments.all and not self.boards)

    def describe(self, board: Board) -> str:
        """The board's state, and who else is on it."""
        person = board.console is not None and board.console.person_present
        parts = [
            board.describe(),
            self.claims.of(board.name),
            person and "a person has the terminal",
        ]
        return "; ".join(str(part) for part in parts if part)

    def close(self) -> None:
        with self._reconciling:
            for board in [*self.boards.values(), *self._leaving]:
                board.close("firmhand is stopping")
        self.holds.close()
        self.switches.close()
        self.instruments.close()
        self.journal.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        self.close()
