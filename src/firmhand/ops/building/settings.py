"""What `configure` stores for a build, and what a Keil project tells of the board."""

import contextlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from firmhand import system
from firmhand.bench.building import find_uv4
from firmhand.config.project import BoardConfig
from firmhand.formats.keil.packs import installed_pack
from firmhand.formats.keil.projects import KeilTarget, choose_target
from firmhand.model.errors import FirmhandError
from firmhand.model.probe import GENERIC_CHIP
from firmhand.model.text import printable
from firmhand.ops.arguments import bad_argument
from firmhand.ops.building import keil_projects
from firmhand.ops.call import Call

_OF_EITHER_KIND = ("encoding", "timeout_s")


@dataclass(frozen=True)
class BuildSettings:
    table: dict[str, Any] | str | None = None  # an empty string removes it
    keil: KeilTarget | None = None  # if a project or a target was chosen just now
    pack: Path | None = None  # the target's, where Keil has installed it
    notes: list[str] = field(default_factory=list)


def build_settings(
    call: Call,
    before: BoardConfig,
    command: str | None,
    project: str | None,
    target: str | None,
    uv4: str | None,
) -> BuildSettings:
    if command is project is target is uv4 is None:
        return BuildSettings()
    if command and project:
        raise bad_argument("Give `build` or `keil_project`, not both.")
    if "" in (command, project) and not (command or project):
        return BuildSettings("")
    table = before.build.model_dump(mode="json", exclude_unset=True) if before.build else {}
    if (command and command != table.get("command")) or (project and "command" in table):
        table = {key: table[key] for key in _OF_EITHER_KIND if key in table}
    if not (table or command or project):
        raise bad_argument("`target` and `uv4` go with `keil_project` or `build`.")
    given = {"command": command, "target": target, "uv4": uv4 and _program(call, uv4)}
    table |= {key: value for key, value in given.items() if value is not None}
    keil, notes = None, []
    if project or (target is not None and "keil_project" in table):
        path = call.path(project) if project else call.bench.project / table["keil_project"]
        if project and not target and call.shown(path) == table.get("keil_project"):
            target = table.get("target")
        keil = keil_projects.choose(call, path, target or None)
        table |= {"keil_project": call.shown(keil.project), "target": keil.name}
    program = None
    if "keil_project" in table:
        try:
            program = find_uv4(call.bench.project, table.get("uv4"))
            notes.append(printable(f"UV4 is {program}."))
        except FirmhandError as error:
            notes.append(f"{error.seen} {error.next_step}")
    encoding = table.get("encoding") or system.build_log_encoding(of_uv4=True)
    pack = installed_pack(keil.pack, program, encoding) if keil else None
    stated = {key: value for key, value in table.items() if value != ""}
    return BuildSettings(stated, keil, pack, notes)


def _program(call: Call, text: str) -> str:
    """A Windows path stays one, also where the file is written on another system."""
    return text.replace("\\", "/") if text[1:2] == ":" else call.shown(call.path(text))


def is_a_new_device(call: Call, before: BoardConfig, keil: KeilTarget) -> bool:
    """If not, `chip` stays: it may have been set by hand to something that can be flashed."""
    if before.chip not in (None, GENERIC_CHIP) and before.build and before.build.keil_project:
        with contextlib.suppress(FirmhandError):
            project = call.bench.project / before.build.keil_project
            return choose_target(project, before.build.target).device != keil.device
    return bool(keil.device)


def keil_notes(keil: KeilTarget, before: BoardConfig) -> list[str]:
    notes = [f"Keil takes {keil.device} from the pack {keil.pack}."] if keil.pack else []
    if keil.processor:
        notes.append(f"The target is for its processor {keil.processor}; `core` chooses one.")
    if before.image:
        notes.append(f"`image` is still {before.image}, and is what gets flashed.")
    return [printable(note) for note in notes]
