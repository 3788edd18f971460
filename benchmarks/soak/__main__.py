"""python -m benchmarks.soak [--operations N] [--seed N] [--minutes N]"""

import argparse
import collections
import sys
import time
from concurrent.futures import ThreadPoolExecutor

from benchmarks import soak
from benchmarks.soak import meters
from benchmarks.soak.boards import Firmware, Kernel
from benchmarks.soak.others import Gateway, Instruments, Project
from benchmarks.soak.rig import rig
from firmhand.client.catalogue import operations

ROUNDS = 50
SHOWN_FAILURES = 20


def run(bench, options):
    """Every lane is at rest between rounds, so that samples can be compared."""
    kinds = (Firmware, Kernel, Gateway, Instruments, Project)
    lanes = [kind(bench, options.seed) for kind in kinds]
    samples, ends_s = [], time.monotonic() + 60 * options.minutes
    with ThreadPoolExecutor(len(lanes)) as pool:
        list(pool.map(lambda lane: lane.play_each_scene(), lanes))
        for done in range(1, ROUNDS + 1):
            due = options.operations * done / ROUNDS
            list(pool.map(lambda lane, due=due: lane.play_until(due * lane.share, ends_s), lanes))
            samples.append(meters.sample(bench))
            calls = sum(lane.calls for lane in lanes)
            failures = [failure for lane in lanes for failure in lane.failures]
            print(f"\r{calls:,} operations, {len(failures)} wrong", end="", file=sys.stderr)
            if time.monotonic() > ends_s or len(failures) >= SHOWN_FAILURES:
                break
    print(file=sys.stderr)
    return lanes, samples, failures


def main():
    parser = argparse.ArgumentParser(description=soak.__doc__)
    parser.add_argument("--operations", type=int, default=100_000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--minutes", type=float, default=45, help="give up after so long")
    options = parser.parse_args()
    with rig() as bench:
        started_s = time.monotonic()
        lanes, samples, failures = run(bench, options)
        elapsed_s, cpu_s = time.monotonic() - started_s, sum(bench.daemon.cpu_times()[:2])
        logged = (bench.project / ".firmhand/daemon.log").read_text()
    called = sum((lane.called for lane in lanes), collections.Counter())
    routes = sum((lane.routes for lane in lanes), collections.Counter())
    print(
        f"{called.total():,} operations of {len(called)} kinds in {elapsed_s:.0f} s, "
        f"{sum(lane.refusals for lane in lanes):,} of them refused as they should be; "
        f"the daemon used {cpu_s:.0f} s of CPU"
    )
    print("by", ", ".join(f"{route}: {number:,}" for route, number in routes.most_common()))
    print("busy for", ", ".join(f"{lane.name}: {lane.busy_s:.0f} s" for lane in lanes))
    print("never called:", ", ".join(sorted(operations().keys() - called.keys())) or "none")
    failures += [f"not flat: {name}" for name in meters.print_table(samples)]
    if called.total() < options.operations:
        failures.append(f"it stopped short of {options.operations:,} operations")
    if logged:
        failures.append(f"the daemon logged: {logged[-2000:]}")
    return "\n".join(failures) or 0


if __name__ == "__main__":
    sys.exit(main())
