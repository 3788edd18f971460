"""The ways in which a folder can be built, with what each makes and for which chip."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from firmhand.agents.setup.folder import Folder


@dataclass(frozen=True)
class Build:
    name: str  # as `--build` takes it
    source: Path
    settings: dict[str, Any]  # empty if it cannot be run yet
    output: Path  # its ELF, or else the folder in which that will be
    names_its_elf: bool = False
    chip: str | None = None
    chip_source: Path | None = None
    keil_pack: str = ""
    baud: int | None = None
    obstacle: str = ""


Reader = Callable[[Folder, Path], Iterator[Build]]


def word(text: str) -> str:
    """As one argument, to sh and to cmd alike."""
    if re.search(r'[$`"%!\\\x00-\x1f]|^-', text):
        raise ValueError(f"{text!r} cannot be put in a command safely")
    return text if re.fullmatch(r"[\w./+:=@-]+", text) else f'"{text}"'


def run_in(folder: Folder, place: Path, command: str) -> str:
    return command if place == folder.root else f"cd {word(folder.shown(place))} && {command}"


def by_command(command: str, source: Path, output: Path, **more: Any) -> Build:
    return Build(command, source, {"command": command}, output, **more)
