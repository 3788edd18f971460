"""Time to the first answer from a large ELF, against McuBuddy, both over MCP on stdio."""

import asyncio
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import mcp
import psutil

from benchmarks import large_elf
from firmhand.client.wire import ENDPOINT_FILE
from tests.support.front_ends import cli, mcp_client, text_of
from tests.support.labs import board_table
from tests.support.toolchain import ROOT

RUNS = 5
UNITS = 96  # which make 3 MB
PEER = ("mcubuddy==0.5.1", "mcp<2")
PEER_ENVIRONMENT = ROOT / ".cache" / "mcubuddy"
MIB = 1 << 20
FUNCTION = large_elf.function_name(UNITS // 2, 7)
SOURCE = f"driver{UNITS // 2}.c"


class Sample(NamedTuple):
    time_s: float
    resident_mib: float


def install_peer():
    python = PEER_ENVIRONMENT / "bin" / "python"
    if not python.exists():
        subprocess.run([sys.executable, "-m", "venv", PEER_ENVIRONMENT], check=True)
    subprocess.run([python, "-m", "pip", "install", "-qqq", *PEER], check=True)
    return python


async def ours(elf, folder):
    settings = folder / "firmhand.toml"
    settings.touch()
    try:
        async with mcp_client(folder) as client:
            # This starts the daemon, which has not yet been told of the ELF.
            await client.call_tool("status", {})
            settings.write_text(board_table(elf=elf), "utf-8")
            started = time.perf_counter()
            answer = text_of(await client.call_tool("find_symbol", {"query": FUNCTION}))
            time_s = time.perf_counter() - started
            assert SOURCE in answer, answer
            pid = json.loads((folder / ".firmhand" / ENDPOINT_FILE).read_text())["pid"]
            return Sample(time_s, psutil.Process(pid).memory_info().rss / MIB)
    finally:
        cli(folder, "daemon", "stop")


async def theirs(elf, folder):
    python = PEER_ENVIRONMENT / "bin" / "python"
    server = mcp.StdioServerParameters(command=str(python), args=["-m", "McuBuddy"], cwd=folder)
    async with mcp.Client(server, mode="legacy") as client:
        await client.list_tools()
        started = time.perf_counter()
        await client.call_tool("elf_load", {"path": str(elf)})
        answer = text_of(await client.call_tool("elf_symbol_info", {"name": FUNCTION}))
        time_s = time.perf_counter() - started
        assert json.loads(answer)["status"] == "ok", answer
        (process,) = [p for p in psutil.Process().children() if "McuBuddy" in p.cmdline()]
        return Sample(time_s, process.memory_info().rss / MIB)


def medians(trials):
    """The trials take turns, so that a change in the machine's load touches them all."""
    samples = [[] for _ in trials]
    for _ in range(RUNS):
        for (measure, elf), taken in zip(trials, samples, strict=True):
            with tempfile.TemporaryDirectory() as folder:
                os.environ["FIRMHAND_HOME"] = str(Path(folder, "home"))
                taken.append(asyncio.run(measure(elf, Path(folder))))
    return [Sample(*map(statistics.median, zip(*taken, strict=True))) for taken in samples]


def main():
    install_peer()
    small, large = large_elf.build(UNITS), large_elf.build(10 * UNITS)
    trials = [(theirs, small), (ours, small), (ours, large)]
    peer, base, scaled = results = medians(trials)
    for name, (_, elf), result in zip(
        ("McuBuddy", *["firmhand"] * 2), trials, results, strict=True
    ):
        size = f"{elf.stat().st_size / 1e6:5.1f} MB"
        print(f"{name} {size} {result.time_s * 1000:7.0f} ms {result.resident_mib:5.0f} MiB")
    sooner, slower = peer.time_s / base.time_s, scaled.time_s / base.time_s
    larger = scaled.resident_mib / base.resident_mib
    print(f"{sooner:.0f} times sooner than McuBuddy (at least 10)")
    print(f"ten times the ELF: {slower:.1f} times the time, {larger:.1f} the memory (at most 10)")
    print(f"medians of {RUNS}; load {psutil.getloadavg()[0]:.1f} on {os.cpu_count()} cores")
    sys.exit(sooner < 10 or base.resident_mib >= 100 or max(slower, larger) > 10)


if __name__ == "__main__":
    main()
