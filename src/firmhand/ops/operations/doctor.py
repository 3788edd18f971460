"""doctor"""

import os
import platform
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from typing import Annotated

from firmhand import __version__
from firmhand.bench.board import Board
from firmhand.bench.discovery import catalogue, find_ports
from firmhand.bench.host import find_closed_probes, find_sigrok
from firmhand.bench.instruments.instrument import Instrument
from firmhand.bench.mcu.probe_link import choose_probe
from firmhand.config.build import BuildConfig
from firmhand.config.clients import CLIENTS
from firmhand.config.paths import project_files, user_file
from firmhand.config.project import UserConfig, load
from firmhand.model.effects import Effect
from firmhand.model.errors import FirmhandError
from firmhand.model.instrument import InstrumentKind
from firmhand.model.text import count, in_quotes
from firmhand.ops.arguments import Length, doc
from firmhand.ops.call import Call
from firmhand.ops.checking import (
    Check,
    Checks,
    Missing,
    Skipped,
    as_check,
    check_elf_files,
    run_check,
)
from firmhand.ops.host import needs
from firmhand.ops.host.serial_ports import HostSetup, write_host_setup
from firmhand.ops.instruments.capture_answer import check_plot
from firmhand.ops.mcu.chips import check_chip
from firmhand.ops.places import check_place
from firmhand.ops.registry import operation


@dataclass(frozen=True)
class Checkup(Checks):
    setup: HostSetup | None

    def text(self) -> str:
        return super().text() + (f"\n\n{self.setup.text()}" if self.setup else "")


@operation(Effect.READ, works_without_project=True)
def doctor(
    call: Call,
    *,
    listen: Annotated[str, doc("ser2net's IP address.")] = "127.0.0.1",
    baud: Length = 115_200,
) -> Checkup:
    """Check the installation, the project file and what it names, without touching a board.
    Writes udev and ser2net settings for unused USB ports."""
    installed = (
        f"firmhand {__version__}, pyOCD {version('pyocd')}, Python {platform.python_version()}"
    )
    checks = [Check("install", "ok", installed), run_check("project", lambda: _project(call))]
    if not call.bench.boards:
        checks.append(run_check("probes", _any_probe))
    for board in call.bench.boards.values():
        checks += _board_checks(call, board)
    for name, instrument in call.bench.instruments.all.items():
        checks.append(run_check(name, partial(_instrument, call, instrument)))
    checks += _host_checks(call)
    return Checkup(checks, write_host_setup(call, listen, baud))


def _host_checks(call: Call) -> Iterator[Check]:
    for probe in find_closed_probes():
        yield as_check("usb", needs.closed_probe(probe), is_needed=False)
    consoles = {board.console_identity for board in call.bench.config.boards.values()}
    for port in find_ports():
        try:
            if port.usb and port.device not in consoles:
                needs.check_port_access(port.device)
        except FirmhandError as error:
            yield as_check("port", error, is_needed=False)
    yield run_check("sigrok-cli", find_sigrok, is_needed=False)
    yield run_check("plots", _plots, is_needed=False)
    for name in CLIENTS:
        try:
            if detail := needs.check_client(call.bench.project, name):
                yield Check(name, "ok", detail)
        except FirmhandError as error:
            yield as_check(name, error, is_needed=True)


def _plots() -> str:
    check_plot()
    return "matplotlib is installed"


def _project(call: Call) -> str:
    load(UserConfig, user_file())
    call.bench.refresh()
    if call.bench.problem:
        raise call.bench.problem
    if not call.bench.boards and not call.bench.instruments.all:
        raise Skipped(
            "no board is set up; run `firmhand init`, or call `discover`, then `configure`"
        )
    files = " and ".join(map(str, project_files(call.bench.project)))
    return f"{files}, with {count(len(call.bench.boards), 'board')}"


def _instrument(call: Call, instrument: Instrument) -> str:
    config = instrument.config
    if config.kind == "pin-monitor" and "://" not in config.address and not instrument.capabilities:
        raise Skipped("opening its port restarts it, so `read_instrument` is left to do that")
    if instrument.released or instrument.busy_with:
        raise Skipped("it is busy, or left free by `disconnect`")
    with instrument.using(call.operation, call.deadline) as can:
        if can.kind is InstrumentKind.UNKNOWN:
            raise FirmhandError("no_dialect", " ".join(can.notes))
        if strangers := config.limits.keys() - set(can.channels):
            raise FirmhandError(
                "bad_config", f"It has `limits` for {min(strangers)}, but no such channel."
            )
        return f"{can.kind} {in_quotes(can.identity)}"


def _any_probe() -> str:
    with catalogue() as backend:
        if probes := backend.find_probes(None).probes:
            return "; ".join(map(str, probes))
    raise Skipped("none is attached; `firmhand sim` starts a simulated one")


def _board_checks(call: Call, board: Board) -> Iterator[Check]:
    config = board.config

    def chip(name: str) -> str:
        with catalogue(config.backend, config.chip_files(call.bench.project)) as backend:
            detail, lacks_pack = check_chip(backend, name, config.backend)
        if lacks_pack:
            raise Missing(detail)
        return detail

    def build(settings: BuildConfig) -> str:
        if tools := needs.find_build_tools(call.bench.project, settings):
            return ", ".join(tools)
        raise Skipped("what its command needs is found out by `build_project`")

    def probe() -> str:
        if config.backend == "probe-rs":
            needs.find_program("probe-rs")
        with catalogue(config.backend) as backend:
            found = choose_probe(backend.find_probes(config.probe), config.probe)
        if config.backend == "gdb":
            raise Skipped(f"trying {found} would halt its core, so `connect` is left to do that")
        return str(found)

    if config.place:
        yield run_check(f"{board.name} place", lambda: check_place(call, board))
    if config.chip:
        yield run_check(f"{board.name} chip", partial(chip, config.chip))
    if config.has_probe:
        yield run_check(f"{board.name} probe", probe)
        yield run_check(f"{board.name} elf", lambda: check_elf_files(board))
    yield run_check(f"{board.name} console", lambda: _console_exists(board))
    if config.build:
        yield run_check(f"{board.name} build", partial(build, config.build))


def _console_exists(board: Board) -> str:
    console = board.console
    if console is None:
        raise Skipped("no `console` is set, so the board's output is not logged")
    if console.is_open:
        return f"{console.address} is being logged"
    if not console.is_local:
        raise Skipped(f"{console.address} is tried by `test_board`")
    listed = console.address.lower() in (port.device.lower() for port in find_ports())
    if os.access(console.address, os.R_OK | os.W_OK) or (listed and "/" not in console.address):
        return f"{console.address} is there"
    needs.check_port_access(console.address)
    raise FirmhandError(
        "console_unavailable", f"{console.address} does not exist.", "`discover` lists the ports."
    )
