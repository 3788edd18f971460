"""The start of an MCP server, the first answer from a large ELF, and one call from a shell."""

import json
import tempfile
import time
from functools import partial
from typing import NamedTuple

from benchmarks import large_elf
from benchmarks.hooks import simulated_project, time_s
from benchmarks.peers import programs
from benchmarks.peers.clients import FirmhandServer, McpServer
from benchmarks.peers.debuggers import firmhand, gdb, mcubuddy
from benchmarks.peers.tables import medians_in_turn, mib, ms
from tests.support.front_ends import FIRMHAND, cli
from tests.support.labs import shell_firmware
from tests.support.sims import simulator

START_RUNS, ELF_RUNS, CALL_RUNS = 7, 3, 9
MAX_START_RATIO, MAX_CALL_RATIO = 0.8, 1 / 3
MIN_TIMES_SOONER, MAX_RESIDENT_BYTES, MAX_GROWTH = 10, 100 << 20, 10
UNITS = 96  # which make 3 MB
FUNCTION, SOURCE = large_elf.function_name(UNITS // 2, 7), f"driver{UNITS // 2}.c"
RESET_VECTOR = 0x08000004


class Sample(NamedTuple):
    time_s: float
    resident_bytes: int = 0
    tools: int = 0
    list_bytes: int = 0


def _start(launch):
    started_s = time.perf_counter()
    with launch() as server:
        taken_s = time.perf_counter() - started_s
        listed = json.dumps(server.tools, separators=(",", ":"), ensure_ascii=False).encode()
        return Sample(taken_s, server.main().memory_info().rss, len(server.tools), len(listed))


def server_start(report, folder):
    launches = {
        firmhand.NAME: partial(FirmhandServer, chip="stm32f103rc"),
        mcubuddy.NAME: partial(McpServer, programs.mcubuddy(), folder),
    }
    samples = medians_in_turn([partial(_start, each) for each in launches.values()], START_RUNS)
    report.table(
        f"From launch to the answer to `tools/list`, medians of {START_RUNS}",
        ["Server", "Start", "Memory", "Tools", "Bytes of the list"],
        [
            [name, ms(each.time_s), mib(each.resident_bytes), each.tools, each.list_bytes]
            for name, each in zip(launches, samples, strict=True)
        ],
    )
    ratio = samples[0].time_s / samples[1].time_s
    report.target(
        f"{ratio:.2f} of McuBuddy's start, at most {MAX_START_RATIO}", ratio <= MAX_START_RATIO
    )


def _ask(calls, holder):
    started_s = time.perf_counter()
    answers = [call() for call in calls]
    taken_s = time.perf_counter() - started_s
    assert SOURCE in answers[-1], answers
    return Sample(taken_s, holder().memory_info().rss)


def _firmhand_answers(elf):
    with FirmhandServer() as server:
        server.call("status")  # starts the daemon, which has not yet been told of the ELF
        server.configure(elf=elf)
        return _ask([partial(server.call, "find_symbol", query=FUNCTION)], server.daemon)


def _mcubuddy_answers(elf, folder):
    with McpServer(programs.mcubuddy(), folder) as server:
        load = partial(server.call, "elf_load", path=str(elf))
        return _ask([load, partial(server.call, "elf_symbol_info", name=FUNCTION)], server.main)


def _gdb_answers(elf):
    with gdb.GdbClient() as client:
        client.call("echo")
        commands = (f'file "{elf}"', f"info line {FUNCTION}")
        return _ask([partial(client.call, command) for command in commands], client.main)


def first_answer(report, folder):
    small, large = large_elf.build(UNITS), large_elf.build(10 * UNITS)
    trials = [
        (firmhand.NAME, _firmhand_answers, small),
        (mcubuddy.NAME, partial(_mcubuddy_answers, folder=folder), small),
        (gdb.NAME, _gdb_answers, small),
        (firmhand.NAME, _firmhand_answers, large),
        (gdb.NAME, _gdb_answers, large),
    ]
    samples = medians_in_turn([partial(ask, elf) for _, ask, elf in trials], ELF_RUNS)
    report.table(
        f"Loading an ELF and finding a function's source, medians of {ELF_RUNS}",
        ["Tool", "ELF", "First answer", "Memory of the process that holds it"],
        [
            [name, f"{elf.stat().st_size / 1e6:.0f} MB", ms(each.time_s), mib(each.resident_bytes)]
            for (name, _, elf), each in zip(trials, samples, strict=True)
        ],
    )
    ours, theirs, _, scaled, _ = samples
    sooner = theirs.time_s / ours.time_s
    report.target(
        f"{sooner:.0f} times sooner than McuBuddy, at least {MIN_TIMES_SOONER}, "
        f"in under {mib(MAX_RESIDENT_BYTES)}",
        sooner >= MIN_TIMES_SOONER and ours.resident_bytes < MAX_RESIDENT_BYTES,
    )
    slower, larger = scaled.time_s / ours.time_s, scaled.resident_bytes / ours.resident_bytes
    report.target(
        f"ten times the ELF takes {slower:.1f} times the time and {larger:.1f} times the memory, "
        f"at most {MAX_GROWTH}",
        max(slower, larger) <= MAX_GROWTH,
    )


def shell_call(report):
    # A probe has one user at a time, so pyOCD gets a board of its own.
    with simulated_project() as (folder, sim), simulator(elf=shell_firmware()) as twin:
        word = f"{sim.control.peek_word(RESET_VECTOR):08x}"
        ours = [FIRMHAND, "read-memory", hex(RESET_VECTOR), "--length", "4", "--width", "32"]
        theirs = [programs.pyocd(), "commander", "-u", twin.probe, "-t", twin.chip]
        theirs += ["--connect", "attach", "-c", f"read32 {RESET_VECTOR:#x}"]
        cli(folder, *ours[1:])
        trials = [lambda each=each: Sample(time_s(each, folder, word)) for each in (ours, theirs)]
        ours_s, theirs_s = (sample.time_s for sample in medians_in_turn(trials, CALL_RUNS))
    report.table(
        f"One word, from a shell, medians of {CALL_RUNS}",
        ["Command", "Time"],
        [
            ["`firmhand read-memory`, with its daemon up", ms(ours_s)],
            ["`pyocd commander`", ms(theirs_s)],
        ],
    )
    ratio = ours_s / theirs_s
    report.target(
        f"{ratio:.2f} of pyOCD's time, at most {MAX_CALL_RATIO:.2f}", ratio <= MAX_CALL_RATIO
    )


def run(report):
    with tempfile.TemporaryDirectory() as folder:
        server_start(report, folder)
        first_answer(report, folder)
    shell_call(report)
