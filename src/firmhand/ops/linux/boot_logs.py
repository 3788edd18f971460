"""The boot logs that one call looks at."""

from pathlib import Path

from firmhand.bench.board import Board
from firmhand.bench.linux import boots
from firmhand.bench.linux.boot_reading import BootReading, lines_of
from firmhand.config.project import BoardConfig
from firmhand.console.boot.analysis import BootLog
from firmhand.console.boot.saved import LogLine
from firmhand.journal.store import Filter
from firmhand.model.events import Kind, Source
from firmhand.ops.call import Call, Target


def board_of_file(call: Call, name: str | None) -> Board | None:
    """The board whose settings apply to a saved log: the one named, or the only one that can."""
    if name is not None:
        return call.bench.board(name)
    boards = list(call.bench.boards.values())
    fitting = [board for board in boards if board.config.is_linux] or [
        board for board in boards if not board.config.has_probe
    ]
    return fitting[0] if len(fitting) == 1 else None


def reading_for(call: Call, name: str | None, reference: Path | None = None) -> BootReading:
    board = board_of_file(call, name)
    owner, config = (board.name, board.config) if board else ("", BoardConfig())
    return BootReading(call.bench.project, owner, config, reference)


class HeardBoots:
    """A board's kept boots, as they stand at one moment."""

    def __init__(self, call: Call, board: Board, reference: Path | None = None) -> None:
        if board.console is None:
            Target(call, board).require_console()
        self.board = board
        self.reading = reading_for(call, board.name, reference)
        self.why_unheard = board.listen_harmlessly()
        self._call = call
        self.kept = boots.kept(call.bench.journal, board.name)
        self._now = board.unfinished()
        self._last_read: tuple[boots.KeptBoot, list[LogLine]] | None = None

    def find(self, wanted: int) -> boots.KeptBoot:
        return self.kept[boots.index_of(wanted, self._numbers)]

    @property
    def _numbers(self) -> list[int]:
        return [each.boot.number for each in self.kept]

    def lines(self, kept: boots.KeptBoot) -> list[LogLine]:
        self._call.deadline.check()
        if self._last_read is None or self._last_read[0] != kept:
            lines = lines_of(self._call.bench.journal, self.board.name, kept, self._now)
            self._last_read = kept, lines
        return self._last_read[1]

    def read(self, kept: boots.KeptBoot) -> BootLog:
        return self.reading.of_kept(kept, self.lines(kept))

    def what_is_missing(self, kept: boots.KeptBoot) -> list[str]:
        """A crash may have been in it."""
        wanted = Filter([self.board.name], [Source.CONSOLE], [Kind.GAP])
        gap = next(self._call.bench.journal.latest(wanted, kept.boot.after, kept.up_to), None)
        return [f"Some of this boot's output is missing. {gap.clock}: {gap.text}."] if gap else []

    def export(self, kept: boots.KeptBoot) -> Path:
        return self.reading.export(kept.boot.number, self.lines(kept), self._numbers)
