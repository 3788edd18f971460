"""Take a firmware folder to a working agent. All is planned before anything is written."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from firmhand.agents.setup.board import Findings, Person
from firmhand.agents.setup.claude_code import plan_claude_settings
from firmhand.agents.setup.clients import Registration, installed_executable
from firmhand.agents.setup.files import Changes, Written, plan_skill, unwritable
from firmhand.agents.setup.project import plan_project
from firmhand.config.clients import CLIENTS
from firmhand.config.editing import as_toml
from firmhand.config.paths import PROJECT_FILE, RUNTIME_FOLDER, runtime_folder
from firmhand.model.text import printable

_RECORD = "init.json"


@dataclass(frozen=True)
class Report:
    project: str
    board: str | None
    found: Findings
    files: list[str]
    notes: list[str]
    next_steps: list[str]

    def text(self) -> str:
        found = self.found
        sections = {
            f"Set up {self.project}": self.files,
            f"Board {self.board}:": [
                f"{key} = {as_toml(value)}  # {found.reasons[key]}"
                for key, value in found.settings.items()
                if value != ""
            ],
            "Not set (`firmhand init` can be run again):": [
                f"{key}: {what}." for key, what in found.missing.items()
            ],
            "Note:": [*found.notes, *self.notes],
            "Next:": self.next_steps,
        }
        return "\n".join(
            printable(line)
            for heading, rows in sections.items()
            if rows
            for line in (heading, *(f"  {row}" for row in rows))
        )


def set_up(
    project: Path,
    clients: list[str],
    groups: list[str] | None,
    board: str | None,
    given: Mapping[str, Any],
    person: Person | None,
) -> Report:
    changes = Changes(project)
    try:
        written = Written.load_or_empty(project / RUNTIME_FOLDER / _RECORD)
        remembered = written.model_copy(deep=True)
        for name in clients:
            CLIENTS[name].read(project)  # before a person answers questions in vain
        plan = plan_project(project, board, given, person)
        described = ", ".join([*plan.config.boards, *plan.config.instruments])
        changes.put(project / PROJECT_FILE, plan.text, f"the bench ({described})")
        for name in clients:
            executable = installed_executable()
            Registration(project, plan.config, executable, groups, changes, written).plan(name)
            if name == "claude":
                plan_claude_settings(project, executable, changes)
        plan_skill(project, changes, written)
        runtime = runtime_folder(project)
        changes.write()
        if written != remembered:
            written.save(runtime / _RECORD)
    except OSError as error:
        raise unwritable(error) from None
    steps = [f"{CLIENTS[name].title}: {CLIENTS[name].next_step}." for name in clients] or [
        f"No client is registered: run `firmhand init --client {'|'.join(CLIENTS)}`."
    ]
    checking = "`firmhand doctor` names what is missing; `firmhand test-board` tries the board."
    return Report(
        str(project), plan.board, plan.found, changes.lines, changes.notes, [checking, *steps]
    )
