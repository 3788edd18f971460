"""Probe packets and text bytes of a cold `diagnose`, connecting included, for every fault case."""

import contextlib
import os
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from tests.firmware import test_faults_on_emulators as faults
from tests.firmware import test_vendor_projects as vendor
from tests.support.cores import Rig, attached, build_case
from tests.support.labs import Lab, eventually
from tests.support.sims import simulator

MAX_PACKETS = 200
MAX_TEXT_BYTES = 2000
CORES = ("m0-gcc-O0-lossy-shim", "m3-gcc-Os-default", "m4f-gcc-O3-lto", "m33-clang-O2-shim")
DEEP_STACKS_KIB = (2, 4, 6)


class Cost(NamedTuple):
    name: str
    packets: int
    text_bytes: int


def cold_diagnose(name, sim, elf):
    """By a bench that has never seen the board, which is left running in its crash."""
    with tempfile.TemporaryDirectory() as folder, contextlib.closing(Lab(Path(folder))) as lab:
        lab.use(sim, elf=elf)
        before = sim.control.packets()
        answer = lab.diagnose()
        cost = Cost(name, sim.control.packets() - before, len(answer.text.encode()))
    assert answer.data["crashed"], answer.text
    print(f"{cost.name:<56}{cost.packets:>8}{cost.text_bytes:>8}", flush=True)
    return cost


def fault_cases(build):
    board, handlers, *options = faults.BUILDS[build]
    elf = build_case(["faults.c", *handlers], board, *options)
    cases = [case for built, case in faults.pairs(faults.CASES | faults.FINDINGS) if built == build]
    return crashes(build, board, elf, cases)


def deep_cases():
    cases = ("irregular_recursion", "huge_local")
    for kib in DEEP_STACKS_KIB:
        flags = [f"-DSTACK_BYTES={kib * 1024}", *(f"-Wl,-u,{case}" for case in cases)]
        elf = build_case(["faults.c", "deep.c"], "mps2-an385", "-Os", flags)
        yield from crashes(f"{kib} KiB", "mps2-an385", elf, cases)


def crashes(name, board, elf, cases):
    with simulator(board, elf=elf, packet_size=64) as sim:
        for case in cases:
            with attached(sim) as target:
                faults.crash(Rig(target, elf), case)
                target.resume()
            eventually(lambda: not sim.control.state().probe_open)
            yield cold_diagnose(f"{name} {case}", sim, elf)


def vendor_cases():
    for build, case in vendor.PAIRS:
        project = vendor.PROJECTS[build]
        elf = project.build(case)
        with simulator(project.board, elf=elf, packet_size=64) as sim:
            vendor.wait_until_stuck(sim)
            yield cold_diagnose(f"{build} {case}", sim, elf)


def main():
    """Arguments narrow it to some of CORES, or to "vendor" or "deep"."""
    print(f"{'case':<56}{'packets':>8}{'bytes':>8}")
    costs, others = [], {"vendor": vendor_cases, "deep": deep_cases}
    with tempfile.TemporaryDirectory() as home:
        os.environ["FIRMHAND_HOME"] = home
        for group in sys.argv[1:] or (*CORES, *others):
            costs += others[group]() if group in others else fault_cases(group)
    packets = sorted(cost.packets for cost in costs)
    longest = max(cost.text_bytes for cost in costs)
    print(
        f"{len(costs)} cases: {packets[0]} to {packets[-1]} packets (limit {MAX_PACKETS}),"
        f" at most {longest:,} bytes (limit {MAX_TEXT_BYTES:,})"
    )
    sys.exit(packets[-1] > MAX_PACKETS or longest > MAX_TEXT_BYTES)


if __name__ == "__main__":
    main()
