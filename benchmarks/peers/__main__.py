"""Compare firmhand with McuBuddy, GDB, pyOCD and labgrid. It fails if a target is missed."""

import argparse
import os
import sys
import tempfile
import time

import psutil

from benchmarks.peers import answers, console, programs, starting, transfers
from benchmarks.peers.tables import Report

SECTIONS = {"answers": answers, "start": starting, "transfers": transfers, "console": console}


def main():
    parser = argparse.ArgumentParser("python -m benchmarks.peers", description=__doc__)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=", ".join(SECTIONS))
    chosen = parser.parse_args().sections or list(SECTIONS)
    if unknown := set(chosen) - SECTIONS.keys():
        parser.error(f"no section {', '.join(unknown)}: choose from {', '.join(SECTIONS)}")
    programs.install()
    report = Report()
    for name in chosen:
        print(f"\n## {name.capitalize()}\n\n{SECTIONS[name].__doc__}", flush=True)
        started_s = time.monotonic()
        with tempfile.TemporaryDirectory() as home:
            os.environ["FIRMHAND_HOME"] = home
            SECTIONS[name].run(report)
        load = f"a load of {psutil.getloadavg()[0]:.1f} on {os.cpu_count()} cores"
        print(f"\nThis took {time.monotonic() - started_s:.0f} s, at {load}.")
    return "\n".join(f"Missed: {what}" for what in report.missed) or 0


if __name__ == "__main__":
    sys.exit(main())
