"""Which ports a command would open, and whether firmhand manages one of them."""

import contextlib
import glob
import ipaddress
import os
import re
import socket
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from firmhand.agents.hooks import tools
from firmhand.agents.hooks.syntax import Command, program_name
from firmhand.config.state_file import read_state
from firmhand.model.decoding import decoded

_HOST_AND_PORT = re.compile(
    r"(?:\w+://|tcp[46]?(?:-connect)?:|/dev/tcp/)\[?([^/\]]+?)\]?[:/](\d{1,5})/?", re.I
)
_COM_PORT = re.compile(r"(?:[\\/]+\.[\\/])?com(\d+):?", re.I)
_NO_PORT = re.compile(r"/dev/(null|zero|u?random|tty|std(in|out|err)|fd/\d+)")
_MONITOR_PORT = re.compile(r"^monitor_port[ \t]*[=:][ \t]*([^\s;]+)", re.M)
_LOOKUP_S = 1.0


class Place(NamedTuple):
    name: str  # a device's real path, or a host
    port: int | None = None


class Managed(NamedTuple):
    address: str
    what: str
    instead: str


_ANY_SERIAL_PORT = Place("")


def places_opened(command: Command) -> Iterator[Place]:
    """Only those that could be a port, so that most commands need no look at the settings."""
    tool, *arguments = command.words or [""]
    tool = program_name(tool)
    targets = list(command.redirections)
    if tool in tools.NETWORK_TOOLS or (tool == "screen" and "//telnet" in arguments):
        if address := tools.dialled(tool, arguments):
            yield Place(address[0].lower(), address[1])
    elif not tools.picks_a_port(tool, arguments):
        targets += tools.paths_opened(tool, arguments)
    elif tool in ("pio", "platformio") and (ports := _monitor_ports(command.folder)):
        targets += ports
    else:
        yield _ANY_SERIAL_PORT
    for target in filter(None, targets):
        if _HOST_AND_PORT.fullmatch(target) or _COM_PORT.fullmatch(target):
            yield _place(target)
        elif not _NO_PORT.fullmatch(target):
            yield from _devices(target, command.folder, even_absent=tool in tools.TERMINALS)


def _monitor_ports(folder: str) -> list[str]:
    """Those of every environment in platformio.ini, or none if one is left to a variable."""
    try:
        path = Path(folder, "platformio.ini")
        ports = _MONITOR_PORT.findall(decoded(path.read_bytes())) if path.is_file() else []
    except (OSError, ValueError):
        return []
    return [] if any("$" in port for port in ports) else ports


def _devices(word: str, folder: str, *, even_absent: bool) -> Iterator[Place]:
    path = str(Path(folder, os.path.expanduser(word)))  # noqa: PTH111
    if word.startswith("/dev/") and not os.path.isdir("/dev"):  # noqa: PTH112
        yield _place(re.sub(r"/dev/ttyS(\d+)", lambda n: f"com{int(n[1]) + 1}", word))  # Git Bash
    matches = glob.glob(path) if os.path.realpath(path).startswith("/dev/") else []  # noqa: PTH207
    for each in matches or [path]:
        with contextlib.suppress(OSError, ValueError):
            real = Path(os.path.realpath(each))
            is_absent = not real.exists() and (even_absent or real.is_relative_to("/dev"))
            if is_absent or real.is_char_device():
                yield _place(each)


def _place(address: str) -> Place:
    """The same for each way of writing it."""
    if found := _HOST_AND_PORT.fullmatch(address):
        return Place(found[1].lower(), int(found[2]))
    if found := _COM_PORT.fullmatch(address):
        return Place(f"com{found[1]}")
    return Place(os.path.realpath(address).replace("/dev/cu.", "/dev/tty."))  # macOS has both


def refusal(opened: list[Place], projects: list[str]) -> str | None:
    for project in projects if opened else []:
        for managed in _managed(project):
            is_named = "://" in managed.address or _COM_PORT.fullmatch(managed.address)
            place = _place(managed.address if is_named else str(Path(project, managed.address)))
            is_opened = any(_is_same(place, each) for each in opened)
            if is_opened or (_ANY_SERIAL_PORT in opened and _could_be_picked(place)):
                from firmhand.model.text import printable

                why = "" if is_opened else "It names no port, so it may pick this one: "
                return printable(
                    f"{why}{managed.address} is {managed.what}, which firmhand manages; a second "
                    "user takes its bytes away or upsets it. The command was not run. "
                    + managed.instead
                )
    return None


def mentioned_in(text: str, projects: list[str]) -> str | None:
    """A sentence on the first managed port that the text has: a device's name, or a TCP port."""
    from firmhand.model.text import printable

    for managed in (each for project in projects for each in _managed(project)):
        on_a_host = _HOST_AND_PORT.fullmatch(managed.address)
        word = on_a_host[2] if on_a_host else re.split(r"[/\\]", managed.address)[-1]
        if re.search(rf"(?<!\w){re.escape(word)}(?!\w)", text, re.I):
            return printable(f"It may open {managed.address}, which is {managed.what}.")
    return None


def _managed(project: str) -> Iterator[Managed]:
    from firmhand.config.loading import ProjectFiles  # slow, for pydantic
    from firmhand.config.project import ProjectConfig
    from firmhand.model.errors import FirmhandError

    try:
        config = ProjectFiles.read(Path(project)).parse()
    except FirmhandError:
        config = ProjectConfig()  # the daemon goes on with the last good settings
    state = read_state(project)
    published = state["boards"] if state else []
    # The daemon also knows the consoles that a farm has handed out.
    consoles = {board["name"]: board["console"] for board in published}
    if config.boards:
        consoles = {
            name: board.console or (consoles.get(name) if board.place else None)
            for name, board in config.boards.items()
        }
    left_free = state["left_free"] if state else []
    for name, address in consoles.items():
        if address and name not in left_free:
            yield Managed(address, f"the console of {name}", _FOR_A_CONSOLE)
    for name, board in config.boards.items():
        for switch, wiring in board.switches.items():
            if wiring.relay:
                yield Managed(wiring.relay, f"the {switch} relay of {name}", _FOR_A_RELAY)
    for name, instrument in config.instruments.items():
        instead = _FOR_SCPI if instrument.kind == "scpi" else _FOR_AN_INSTRUMENT
        if name not in left_free:
            yield Managed(instrument.identity, f"the instrument {name}", instead)


_FOR_A_CONSOLE = (
    "Read it with `timeline` or `wait_for` (after `connect`, for a local port), and type with "
    "`send_console` or `run_command`; `configure` sets the baud rate. A person can use `firmhand "
    "terminal`. If another tool must have the port, call `disconnect` first."
)
_FOR_A_RELAY = "Use `set_switch` or `reset`."
_FOR_AN_INSTRUMENT = (
    "Use `read_instrument` or `monitor`. If another tool must have it, call `disconnect` first."
)
_FOR_SCPI = f"Use `set_instrument` or `send_scpi` to change it. {_FOR_AN_INSTRUMENT}"


def _could_be_picked(place: Place) -> bool:
    return place.port is None and bool(_COM_PORT.fullmatch(place.name) or Path(place.name).exists())


def _is_same(managed: Place, opened: Place) -> bool:
    if managed == opened or managed.port is None or managed.port != opened.port:
        return managed == opened
    return bool(_addresses(managed.name) & _addresses(opened.name))


def _addresses(host: str) -> set[str]:
    found = {host}

    def look_up() -> None:
        with contextlib.suppress(OSError, ValueError):
            for *_, (text, *_) in socket.getaddrinfo(host, None):
                address = ipaddress.ip_address(text)
                is_here = address.is_unspecified or text == "::1"
                found.add("127.0.0.1" if is_here else str(address))

    lookup = threading.Thread(target=look_up, daemon=True)  # a resolver takes no time limit
    lookup.start()
    lookup.join(_LOOKUP_S)
    return found.copy()
