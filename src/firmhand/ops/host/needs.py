"""What `doctor` looks for on this computer, and how each system gets what is missing."""

import os
import re
import shutil
from pathlib import Path

from firmhand import system
from firmhand.bench.building import find_uv4
from firmhand.bench.host import ClosedProbe
from firmhand.config.build import BuildConfig
from firmhand.config.clients import (
    CLAUDE_LOCAL,
    CLIENTS,
    firmhand_in,
    has_variable,
    hook_handlers,
    is_firmhand,
    option_in,
)
from firmhand.config.jsonc import parse_jsonc
from firmhand.config.paths import find_project, shown
from firmhand.config.saved_text import read_lines
from firmhand.model.errors import FirmhandError
from firmhand.model.text import printable

_AGAIN = "then run `firmhand daemon stop`, so that the daemon gets your new PATH"


def find_program(name: str) -> str:
    if found := shutil.which(name):
        return printable(found)
    raise FirmhandError(
        "program_unavailable",
        f"`{printable(name)}` is not on the PATH of firmhand's daemon.",
        f"Install it with {system.how_to_install(name)}; {_AGAIN}.",
    )


def find_build_tools(project: Path, build: BuildConfig) -> list[str]:
    """Those that the command is sure to need."""
    if build.command is None:
        return [printable(str(find_uv4(project, build.uv4)))]
    names = []
    for step in re.split(r"&&|;", build.command):
        name = next(iter(step.split()), "")
        if name in system.KNOWN_TOOLS:
            names.append(name)
        elif name != "cd":
            break  # it may set a PATH for the steps that follow
    return [find_program(name) for name in dict.fromkeys(names)]


def closed_probe(probe: ClosedProbe) -> FirmhandError:
    seen = f"A plugged-in {probe} cannot be opened"
    if probe.lacks == "driver":
        return FirmhandError(
            "no_usb_driver",
            f"{seen}: it has no WinUSB driver.",
            "Install ST's driver STSW-LINK009, or choose WinUSB for it in Zadig.",
        )
    fix = system.how_to_open_probe(probe.vendor, probe.product)
    return FirmhandError("no_usb_access", f"{seen} by this user.", fix)


def check_port_access(device: str) -> None:
    if not Path(device).exists() or os.access(device, os.R_OK | os.W_OK):
        return
    group = system.group_of(Path(device)) or "root"  # dialout on Debian, but uucp on Arch
    fix = (
        "Give it a udev rule that sets a group of yours."
        if group in ("root", "wheel")
        else f"Run `sudo usermod -aG {group} $USER`, log in again, and run `firmhand daemon stop`."
    )
    raise FirmhandError(
        "console_unavailable", f"{printable(device)} may not be opened by this user.", fix
    )


def check_client(project: Path, name: str) -> str | None:
    """None unless the client has been given a firmhand to start."""
    client = CLIENTS[name]
    file = shown(client.file(project), project)
    try:
        is_named = "firmhand" in read_lines(client.file(project))
    except (OSError, FirmhandError):
        return None
    if not is_named or not (words := client.words(client.entry(project))):
        return None
    programs = [(words[0], file), *(_hook_programs(project) if name == "claude" else [])]
    fix = f"Run `firmhand init --client {name}`, and restart {client.title}."
    for program, where in programs:
        place = project / program if re.search(r"[\\/]", program) else program
        if not (has_variable(program) or "$" in program or shutil.which(place)):
            seen = f"{where} starts {printable(program)}, which is not there."
            raise FirmhandError("client_moved", seen, fix)
    named = option_in(words, "--project")
    is_ours = named and Path(named).is_absolute() and is_firmhand(words[0])
    if named and is_ours and not (Path(named).is_dir() and find_project(Path(named)) == project):
        raise FirmhandError(
            "client_moved", f"{file} is for {printable(named)}, not this folder.", fix
        )
    return f"{file} starts {printable(words[0])}"


def _hook_programs(project: Path) -> list[tuple[str, str]]:
    settings = parse_jsonc(read_lines(project / CLAUDE_LOCAL), project / CLAUDE_LOCAL)
    handlers = [settings.get("statusLine"), *hook_handlers(settings, "PreToolUse")]
    return [(program, CLAUDE_LOCAL) for program in map(firmhand_in, handlers) if program]
