"""A project's settings: those of .target.toml, with those of firmhand.toml laid over them."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from firmhand.config.paths import PROJECT_FILE, TARGET_FILE
from firmhand.config.project import BoardConfig, ProjectConfig, parse
from firmhand.config.reading import read_text
from firmhand.config.target_file import parse_boards


@dataclass(frozen=True, repr=False)  # the text may hold a password
class ProjectFiles:
    folder: Path
    own_text: str = ""
    target_text: str = ""

    @classmethod
    def read(cls, folder: Path) -> Self:
        return cls(folder, read_text(folder / PROJECT_FILE), read_text(folder / TARGET_FILE))

    @staticmethod
    def stamp(folder: Path) -> object:
        """Changes with an edit, and is cheaper than reading."""
        return [_stamp(folder / name) for name in (PROJECT_FILE, TARGET_FILE)]

    def parse(self) -> ProjectConfig:
        config = parse(ProjectConfig, self.own_text, self.folder / PROJECT_FILE)
        boards = parse_boards(self.target_text, self.folder / TARGET_FILE)
        for name, board in config.boards.items():
            boards[name] = _overlaid(boards[name], board) if name in boards else board
        return config.model_copy(update={"boards": boards})


def _stamp(path: Path) -> object:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_mtime_ns, status.st_ctime_ns, status.st_size, status.st_ino


def _overlaid(base: BoardConfig, over: BoardConfig) -> BoardConfig:
    changes = {key: getattr(over, key) for key in over.model_fields_set}
    changes["switches"] = base.switches | over.switches
    if base.flash and over.flash:
        changes["flash"] = base.flash.model_copy(update=over.flash.model_dump(exclude_unset=True))
    return base.model_copy(update=changes)
