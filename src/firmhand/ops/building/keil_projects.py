"""Keil projects as `discover` lists them, and as `configure` makes a board of one."""

from dataclasses import dataclass, field
from pathlib import Path

from firmhand import system
from firmhand.formats.keil import projects
from firmhand.formats.keil.projects import KeilTarget
from firmhand.formats.walking import MAX_ENTRIES, Walk
from firmhand.model.errors import FirmhandError
from firmhand.model.text import count, printable
from firmhand.ops.call import Call
from firmhand.ops.registry import Result

_LISTED = 30


@dataclass(frozen=True)
class FoundTarget:
    name: str
    device: str
    pack: str
    output: str
    unsuitable: str

    def __str__(self) -> str:
        if self.unsuitable:
            return f'"{self.name}" cannot be used: it {self.unsuitable}'
        return f'"{self.name}": {self.device}, makes {self.output}'


@dataclass(frozen=True)
class FoundProject:
    path: str
    targets: list[FoundTarget] = field(default_factory=list)
    projects: list[str] = field(default_factory=list)  # of a workspace
    problem: str = ""

    def lines(self) -> list[str]:
        if self.problem:
            return [f"{self.path} cannot be read: {self.problem}"]
        if self.projects:
            return [f"workspace {self.path}: {', '.join(self.projects)}"]
        return [f"project {self.path}", *(f"  target {each}" for each in self.targets)]


@dataclass(frozen=True)
class Projects(Result):
    projects: list[FoundProject]
    uv4: str | None
    notes: list[str]

    def text(self) -> str:
        lines = [line for each in self.projects for line in each.lines()]
        return "\n".join(map(printable, [*lines, *self.notes]))


def list_projects(call: Call, query: str) -> Projects:
    """`query` is a folder to look in, or text that a path must have."""
    folder = call.path(query) if query else call.bench.project
    wanted = "" if folder.is_dir() else query.replace("\\", "/").casefold()
    walk = Walk(root := call.bench.project if wanted else folder)
    files = [path for path in projects.find_files(walk) if wanted in call.shown(path).casefold()]
    uv4 = system.find_uv4()
    if files:
        notes = [
            "Give `configure` one as `keil_project`.",
            f"UV4 is {uv4}." if uv4 else "UV4 was not found; building needs it.",
        ]
    else:
        notes = [
            f"No Keil project{f' with {query} in its path' if wanted else ''} was found in {root}. "
            "For make, CMake and the like, give `configure` the command as `build`."
        ]
    if len(files) > _LISTED:
        notes.insert(0, f"{count(len(files) - _LISTED, 'more file')}: narrow it with `query`.")
    if walk.was_cut_short:
        notes.append(f"The search stopped after {MAX_ENTRIES:,} files: give a folder as `query`.")
    return Projects(
        [_describe(call, path) for path in files[:_LISTED]], str(uv4) if uv4 else None, notes
    )


def _describe(call: Call, path: Path) -> FoundProject:
    name = call.shown(path)
    try:
        if projects.is_workspace(path):
            members = projects.read_workspace(path)
            return FoundProject(name, projects=[_noting_absence(call, each) for each in members])
        targets = [
            FoundTarget(each.name, each.device, each.pack, call.shown(each.output), each.unsuitable)
            for each in projects.read_targets(path)
        ]
        return FoundProject(name, targets)
    except FirmhandError as error:
        return FoundProject(name, problem=error.seen)
    except OSError as error:
        return FoundProject(name, problem=f"{error.strerror}.")


def _noting_absence(call: Call, path: Path) -> str:
    return call.shown(path) + ("" if path.is_file() else " (missing)")


def choose(call: Call, path: Path, target: str | None) -> KeilTarget:
    """From a project, a workspace or a folder. It never guesses among several."""
    candidates, is_complete = [path], True
    if path.is_dir():
        found = projects.find_files(walk := Walk(path))
        candidates = [each for each in found if not projects.is_workspace(each)]
        is_complete = not walk.was_cut_short
    elif projects.is_workspace(path):
        candidates = projects.read_workspace(path)
    if not candidates:
        raise FirmhandError(
            "file_not_found",
            f"No Keil project was found in {printable(str(path))}.",
            "Name the .uvprojx file, or give a command as `build`.",
        )
    if len(candidates) > 1 or not is_complete:
        listed = "; ".join(_noting_absence(call, each) for each in candidates[:_LISTED])
        raise FirmhandError(
            "which_project",
            printable(f"{path.name} has {count(len(candidates), 'Keil project')}: {listed}."),
            "Give one as `keil_project`; ask your user if it is not clear which.",
        )
    chosen = projects.choose_target(candidates[0], target)
    chosen.check_suitable()
    return chosen
