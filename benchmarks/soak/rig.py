"""Two simulated boards, a real shell, three simulated instruments, a daemon and an MCP server."""

import contextlib
import os
import shutil
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import anyio.from_thread
import psutil

from firmhand.client import Client
from firmhand.client.connection import stop_daemon
from firmhand.config.paths import runtime_folder
from firmhand.console.lines import MAX_LINE_LENGTH
from firmhand.journal.store import Filter, Journal
from firmhand.model.events import Event, Kind, Source
from tests.support.freertos import build_rtos
from tests.support.front_ends import mcp_client
from tests.support.labs import board_table
from tests.support.live import segger_rtt
from tests.support.shells import SHELLS, LocalConsole
from tests.support.sims import Simulator, simulator
from tests.support.toolchain import build_firmware

RIGHTS = "write,flash,unchecked,host"
VERSIONS = ("1", "2.0")


@dataclass
class Rig:
    project: Path
    worker: Simulator
    kernel: Simulator
    gateway: LocalConsole
    daemon: psutil.Process
    mcp_server: psutil.Process
    call_tool: Callable[[str, dict], dict]
    tools: set[str]


def _worker_firmware(version):
    rtt = segger_rtt()
    flags = [f"-I{rtt}", "-DRTT_USE_ASM=0", "-DUSE_RTT", f'-DVERSION="{version}"']
    return build_firmware(["programs/worker.c", rtt / "SEGGER_RTT.c"], "stm32f103", flags=flags)


def _fill_journal(project):
    """To its limit, as after months of use: only then can its size be flat."""
    line = Event(0, time.time(), "earlier", Source.CONSOLE, Kind.LINE, "." * (MAX_LINE_LENGTH // 4))
    with contextlib.closing(Journal(runtime_folder(project) / "journal.sqlite")) as journal:
        while not any(journal.latest(Filter(kinds=[Kind.GAP]))):
            journal.extend([line] * 512)


def _set_up(project, stack):
    for version in VERSIONS:
        shutil.copy(_worker_firmware(version), project / f"worker-{version}.elf")
    first = project / f"worker-{VERSIONS[0]}.elf"
    shutil.copy(first, project / "worker.elf")
    shutil.copy(rtos := build_rtos("waits.c", "stm32f103", "-O1"), project / "kernel.elf")
    worker, kernel = (stack.enter_context(simulator(elf=elf)) for elf in (first, rtos))
    gateway = stack.enter_context(contextlib.closing(LocalConsole(SHELLS["dash"], project)))
    tables = [
        board_table("worker", worker, elf="worker.elf", build={"command": "touch worker.elf"}),
        board_table("kernel", kernel, elf="kernel.elf"),
        board_table("gateway", console=gateway.address, linux=True, baud=1_500_000),
        board_table("lamp", switches={"power": {"supply": "psu", "channel": 3}}),
        worker.project_file[worker.project_file.index("[instruments.") :],
    ]
    (project / "firmhand.toml").write_text("\n".join(tables))
    return worker, kernel, gateway


@contextlib.contextmanager
def rig():
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        os.environ["FIRMHAND_HOME"] = str(folder / "home")
        (project := folder / "project").mkdir()
        _fill_journal(project)
        devices = _set_up(project, stack)
        stack.callback(stop_daemon, project)
        with Client(project) as client:
            daemon = psutil.Process(client.status(show="config").data["pid"])
        portal = stack.enter_context(anyio.from_thread.start_blocking_portal())
        before = set(psutil.Process().children())
        session = mcp_client(project, "--json", "--allow", RIGHTS)
        agent = stack.enter_context(portal.wrap_async_context_manager(session))
        (server,) = set(psutil.Process().children()) - before

        def call_tool(name, arguments):
            return portal.call(agent.call_tool, name, arguments).structured_content

        tools = {tool.name for tool in portal.call(agent.list_tools).tools}
        yield Rig(project, *devices, daemon, server, call_tool, tools)
