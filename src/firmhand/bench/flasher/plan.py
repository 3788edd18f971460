"""Work out what flashing one part takes, without running anything."""

import hashlib
import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import get_args

from firmhand.config.flasher import PLACEHOLDER, USB_PLACEHOLDERS, Entry, FlashConfig, Part
from firmhand.config.paths import shown
from firmhand.config.project import BoardConfig
from firmhand.config.switches import MASKROM, POWER, RECOVERY, RESET
from firmhand.model.errors import FirmhandError
from firmhand.model.text import printable
from firmhand.model.typing_slips import typed_path

_KEYS: dict[Part, str] = {
    "loader": "loader_cmd",
    "full": "full_image_cmd",
    "kernel": "kernel_image_cmd",
}
_LOADS_INTO_RAM = re.compile(r"(?:^|\s)db\s", re.IGNORECASE)  # of Rockchip's two tools


@dataclass(frozen=True)
class LocalFile:
    path: Path
    name: str
    size: int
    sha256: str

    @classmethod
    def read(cls, path: Path, project: Path) -> "LocalFile":
        name = printable(shown(path, project))
        if not path.is_file() or not path.stat().st_size:
            problem = "is empty" if path.is_file() else "is not there, or is not a file"
            raise FirmhandError("bad_image", f"{name} {problem}.", "Build it, or correct the path.")
        with path.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
            return cls(path, name, file.tell(), digest)

    def __str__(self) -> str:
        return f"{self.name} ({self.size:,} bytes, SHA-256 {self.sha256[:16]})"


File = LocalFile | str  # text is a path on the dev host


@dataclass(frozen=True)
class ToolPlan:
    config: FlashConfig
    part: Part
    steps: tuple[Part, ...]  # whose commands are run, in order
    files: Mapping[str, File]  # by placeholder
    entry: Entry

    @property
    def image(self) -> File:
        return self.files["image"]

    def command(self, step: Part) -> str:
        return self.config.command(step) or ""

    @property
    def chooses_device(self) -> bool:
        return all(_placeholders(self.command(step)) & {*USB_PLACEHOLDERS} for step in self.steps)

    @property
    def needs_device(self) -> bool:
        return any(_placeholders(self.command(step)) & {*USB_PLACEHOLDERS} for step in self.steps)


def _placeholders(command: str) -> set[str]:
    return set(PLACEHOLDER.findall(command))


def fill(command: str, values: Mapping[str, str]) -> list[str]:
    """Split first and filled after, so that no value can become two words, or shell syntax."""
    words = shlex.split(command)
    for word in words:
        is_script = any(letter.isspace() for letter in word)
        for name in _placeholders(word) if is_script else ():
            if shlex.quote(values[name]) != values[name]:
                raise FirmhandError(
                    "bad_config",
                    f"`{command}` has {{{name}}} inside quotes, where a shell could take "
                    f"{printable(values[name])} apart.",
                    f"Pass it as an argument, as in: sh -c 'tool \"$1\"' sh {{{name}}}",
                )
    return [PLACEHOLDER.sub(lambda found: values[found[1]], word) for word in words]


def make_plan(
    name: str,
    boards: Mapping[str, BoardConfig],
    project: Path,
    part: Part | None,
    image: Path | None,
) -> ToolPlan:
    board = boards[name]
    config = board.flash or FlashConfig()
    parts = [each for each in get_args(Part) if config.command(each)]
    if not parts or (part and part not in parts):
        raise FirmhandError(
            "no_flash_command",
            f"{name} has no `flash.{_KEYS[part or 'full']}` in the project file.",
            'Add it, as in flash = { tool = "upgrade_tool", full_image_cmd = "uf {image}" }.',
        )
    if part is None:
        raise FirmhandError(
            "which_part",
            "A file does not say which part of the board it is for.",
            f"Give `part`: {', '.join(parts)}.",
        )
    entry = _entry(name, board, config)
    loads_first = (
        part != "loader"
        and entry == MASKROM
        and config.loader_bin
        and _LOADS_INTO_RAM.search(config.loader_cmd or "")
    )
    files = _files(config, project, part, image, needs_loader=bool(loads_first))
    plan = ToolPlan(config, part, ("loader", part) if loads_first else (part,), files, entry)
    _check_choice(plan, name, boards)
    return plan


def _files(
    config: FlashConfig, project: Path, part: Part, image: Path | None, *, needs_loader: bool
) -> dict[str, File]:
    used = _placeholders(config.command(part) or "")
    if not used & ({"image", "loader"} if part == "loader" else {"image"}):
        raise FirmhandError(
            "bad_config",
            f"`flash.{_KEYS[part]}` has no {{image}}, so it would not be given the file.",
            "Put {image} where the tool takes it.",
        )
    if part == "loader":
        loader = LocalFile.read(image, project) if image else _loader(config, project)
        return {"image": loader, "loader": loader}
    if image is None:
        raise FirmhandError("no_image", "No image was named.", "Give `image`.")
    files: dict[str, File] = {"image": LocalFile.read(image, project)}
    if needs_loader or "loader" in used:
        files["loader"] = _loader(config, project)
    return files


def _loader(config: FlashConfig, project: Path) -> File:
    if not config.loader_bin:
        raise FirmhandError("no_image", "No loader was named.", "Set `flash.loader_bin`.")
    path = (project / typed_path(config.loader_bin)).resolve()
    if config.host and config.loader_bin.startswith("/") and not path.exists():
        return config.loader_bin
    return LocalFile.read(path, project)


def _entry(name: str, board: BoardConfig, config: FlashConfig) -> Entry:
    switches = board.switches.keys()
    can_stop = bool(switches & {POWER, RESET})
    if config.enter is None:
        if can_stop and MASKROM in switches:
            return "maskrom"
        return "recovery" if can_stop and RECOVERY in switches else "none"
    has_button = config.enter in (*switches, "off")
    if config.enter in ("off", MASKROM, RECOVERY) and not (can_stop and has_button):
        button = "" if config.enter == "off" else f", and a {config.enter} switch"
        raise FirmhandError(
            "no_switch",
            f'For enter = "{config.enter}", {name} needs a reset or power switch{button}.',
            'Add them under `switches`, or set enter = "none" and prepare the board by hand.',
        )
    return config.enter


def _check_choice(plan: ToolPlan, name: str, boards: Mapping[str, BoardConfig]) -> None:
    if plan.needs_device and plan.entry in ("none", "off"):
        raise FirmhandError(
            "which_device",
            f"The command needs the USB device of {name}, which firmhand can tell only by seeing "
            "it appear as it puts the board into its loader.",
            "Give the board a maskrom or recovery switch, or set `flash.enter`.",
        )
    neighbours = [
        other
        for other, board in boards.items()
        if other != name and board.flash and board.flash.computer == plan.config.computer
    ]
    if neighbours and plan.entry != "off" and not plan.chooses_device:
        raise cannot_choose(f"{plan.config.computer} also has {' and '.join(neighbours)}")


def cannot_choose(why: str) -> FirmhandError:
    return FirmhandError(
        "which_device",
        f"The flash command cannot choose a device, and {why}: it might flash the wrong board.",
        "Put {usb_path} or {usb_serial}, or {usb_bus} and {usb_device}, where the tool takes them.",
    )
