"""The programs that a project file names, and those of them that a person has accepted."""

from pathlib import Path
from typing import get_args

from firmhand.config.flasher import FlashConfig, Part
from firmhand.config.grants import project_record
from firmhand.config.project import BoardConfig
from firmhand.config.records import Record


def ssh_text(flash: FlashConfig) -> list[str]:
    """With all that decides where ssh goes and what it writes there."""
    if not flash.host:
        return []
    flags = {"-F": flash.ssh_config, "-l": flash.user, "-p": flash.port}
    given = "".join(f" {flag} {value}" for flag, value in flags.items() if value)
    return [f"ssh{given} {flash.host} (uploading to {flash.upload_dir})"]


def flash_texts(flash: FlashConfig, parts: tuple[Part, ...]) -> list[str]:
    where = f" (on {flash.user + '@' if flash.user else ''}{flash.host})" if flash.host else ""
    commands = filter(None, map(flash.command, parts))
    return [*ssh_text(flash), *(command + where for command in commands)]


def programs_of(board: BoardConfig) -> list[str]:
    texts = [command for switch in board.switches.values() for command in switch.commands]
    texts += board.build.programs if board.build else []
    texts += board.place.programs if board.place else []
    return [*texts, *(flash_texts(board.flash, get_args(Part)) if board.flash else [])]


class AcceptedPrograms(Record):
    programs: tuple[tuple[str, str], ...] = ()  # a board, as a label only, and a text


def read_programs(project: Path) -> list[tuple[str, str]]:
    return list(AcceptedPrograms.load_or_empty(project_record(project, "programs")).programs)


def write_programs(project: Path, programs: list[tuple[str, str]]) -> None:
    record = AcceptedPrograms(programs=tuple(dict.fromkeys(programs)))
    record.save(project_record(project, "programs"))
