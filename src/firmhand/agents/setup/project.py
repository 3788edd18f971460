"""The project file as `firmhand init` leaves it. Only an option changes what is there already."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from firmhand.agents.setup.board import Findings, Person, Survey
from firmhand.agents.setup.devices import boardless_client
from firmhand.config.editing import with_entry
from firmhand.config.loading import ProjectFiles
from firmhand.config.paths import PROJECT_FILE
from firmhand.config.project import FIRST_BOARD, BoardConfig, ProjectConfig
from firmhand.model.errors import FirmhandError
from firmhand.model.text import printable

_HEADER = """\
# What firmhand may work with. Each call reads this again; `firmhand doctor` checks it.
# Paths start at this folder. A board also takes `baud`, `svd`, `image`, `switches` and more,
# and an instrument goes under [instruments.NAME].
"""
_PLACEHOLDERS = {
    "chip": '# chip = "STM32F103C8"  # the part number, or "cortex_m" for any core\n',
    "probe": '# probe = "ID"  # as `firmhand discover` lists it\n',
    "console": '# console = "/dev/ttyACM0"  # or "COM3", "tcp://HOST:PORT"\n',
    "elf": '# elf = "build/app.elf"  # gives names to addresses, and is what gets flashed\n',
    "build": '# build = { command = "make" }\n',
}
_OF_THE_DESK = {"probe", "console"}
_ORDER = ("chip", "pack", "probe", "console", "baud", "elf", "build", "actuators")
_TO_DROP_ACTUATORS = (
    f"a person sets it to false in {PROJECT_FILE} and runs `firmhand allow edits` at a terminal"
)


@dataclass(frozen=True)
class ProjectPlan:
    text: str
    config: ProjectConfig
    board: str | None
    found: Findings


def plan_project(
    project: Path, board: str | None, given: Mapping[str, Any], person: Person | None
) -> ProjectPlan:
    files, path = ProjectFiles.read(project), project / PROJECT_FILE
    config, text = files.parse(), files.own_text
    is_blank = not text.strip()
    text = _HEADER if is_blank else text
    name = board or _only_board(config, given)
    if name is None:
        return ProjectPlan(text, config, None, Findings())
    is_new, before = name not in config.boards, config.boards.get(name, BoardConfig())
    if before.actuators and given.get("actuators") is False:
        raise FirmhandError(
            "denied",
            "`firmhand init` never loosens a restriction, and `actuators` is one.",
            f"To drop it, {_TO_DROP_ACTUATORS}.",
        )
    others = [each for other, each in config.boards.items() if other != name]
    open_keys = _open_keys(before, text, is_new=is_new) - given.keys()
    with boardless_client() as daemon:
        found = Survey(project, before, others, given, open_keys, daemon, person).run()
    is_unsaid = "actuators" not in before.model_fields_set
    if "actuators" in given or is_new or (is_unsaid and person):
        _settle_actuators(found, given.get("actuators"), person)
    elif is_unsaid:
        found.missing["actuators"] = "if a halt or a reset can hurt, give --actuators"
    found.settings = {key: found.settings[key] for key in _ORDER if key in found.settings}
    if not others:
        for key in found.settings.keys() & _PLACEHOLDERS.keys():
            text = text.replace(_PLACEHOLDERS[key], "")
    if found.settings:
        comments = {key: printable(reason) for key, reason in found.reasons.items()}
        text = with_entry(text, path, "boards", name, found.settings, comments)
    if is_blank:
        text += "".join(line for key, line in _PLACEHOLDERS.items() if key in found.missing)
    return ProjectPlan(text, replace(files, own_text=text).parse(), name, found)


def _only_board(config: ProjectConfig, given: Mapping[str, Any]) -> str | None:
    if len(config.boards) <= 1:
        is_wanted = given or not config.instruments
        return next(iter(config.boards), FIRST_BOARD if is_wanted else None)
    if given:
        raise FirmhandError(
            "which_board",
            f"The project has several boards: {', '.join(config.boards)}.",
            f"Say with --board which of them --{min(given)} is for.",
        )
    return None


def _open_keys(board: BoardConfig, text: str, *, is_new: bool) -> set[str]:
    """A file that a team shares may leave the probe and the port out on purpose."""
    if board.is_linux:
        return set()
    unset = {key for key in _PLACEHOLDERS if not getattr(board, key)}
    left_out = {key for key in _OF_THE_DESK if not is_new and _PLACEHOLDERS[key] not in text}
    return unset - (_OF_THE_DESK if board.place else left_out)


def _settle_actuators(found: Findings, given: bool | None, person: Person | None) -> None:
    drives = person.drives_actuators() if given is None and person else given
    meaning = "true where stopping the core can hurt: motors, heaters, relays"
    found.set("actuators", drives is not False, meaning)
    if drives is None:
        found.notes.append(
            "Nobody could be asked whether the board drives actuators, so `actuators` is true: "
            f"each halt, reset and write needs a person's yes. If it drives none, "
            f"{_TO_DROP_ACTUATORS}."
        )
