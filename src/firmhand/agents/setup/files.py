"""Write all of the files that `firmhand init` has planned, or none; and what it remembers."""

import contextlib
import hashlib
from importlib.resources import files
from pathlib import Path

from pydantic import Field

from firmhand.config.paths import shown
from firmhand.config.reading import read_bytes
from firmhand.config.records import Record
from firmhand.config.saved_text import as_saved, read_lines, replace_content
from firmhand.model.errors import FirmhandError

_SKILL_FOLDERS = (".agents", ".claude")


class Written(Record):
    """What tells an earlier run's work, which may be renewed, from the user's."""

    skills: dict[str, str] = Field(default_factory=dict)  # digests, by file
    tools: dict[str, str] = Field(default_factory=dict)  # by client


class Changes:
    def __init__(self, project: Path) -> None:
        self._project = project
        self._contents: dict[Path, bytes] = {}
        self.lines: list[str] = []
        self.notes: list[str] = []

    def put(self, path: Path, text: str, purpose: str) -> None:
        content = as_saved(path, text)
        is_same = content == read_bytes(path)
        if not is_same:
            self._contents[path] = content
            self._refuse_a_clash(path)
        verb = "unchanged" if is_same else "updated" if path.exists() else "created"
        self.lines.append(f"{verb:9} {self.shown(path)}: {purpose}")

    def _refuse_a_clash(self, path: Path) -> None:
        """Each plan starts from what is on disk, so the later would undo the earlier."""
        for other, content in self._contents.items():
            if other.resolve() == path.resolve() and content != self._contents[path]:
                raise FirmhandError(
                    "linked_files",
                    f"{self.shown(other)} and {self.shown(path)} are one file, through a link.",
                    "Run `firmhand init --client NAME` for one client at a time.",
                )

    def keep(self, path: Path, reason: str) -> None:
        self.lines.append(f"{'kept':9} {self.shown(path)}: {reason}")

    def shown(self, path: Path) -> str:
        return shown(path, self._project)

    def write(self) -> None:
        with contextlib.ExitStack() as undo:
            for path, content in self._contents.items():
                for folder in reversed([each for each in path.parents if not each.exists()]):
                    folder.mkdir()
                    undo.callback(folder.rmdir)
                before = path.read_bytes() if path.exists() else None
                replace_content(path, content)
                if before is None:
                    undo.callback(path.resolve().unlink)
                else:
                    undo.callback(replace_content, path, before)
            undo.pop_all()


def unwritable(error: OSError) -> FirmhandError:
    return FirmhandError(
        "file_unavailable",
        f"{error.filename} cannot be read or written: {error.strerror}.",
        "Correct that, and run `firmhand init` again.",
    )


def plan_skill(project: Path, changes: Changes, written: Written) -> None:
    skill = (files("firmhand.agents") / "skill" / "SKILL.md").read_text("utf-8")
    for name in _SKILL_FOLDERS:
        path = project / name / "skills" / "firmhand" / "SKILL.md"
        installed = read_lines(path)
        if installed in ("", skill) or _digest(installed) == written.skills.get(name):
            changes.put(path, skill, "the skill")
            written.skills[name] = _digest(skill)
        else:
            changes.keep(path, "it differs from the skill; delete it to get that one")


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
