"""Run the casebook. It fails if a cause is missed or late, or if a twin draws a finding."""

import argparse
import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.casebook.case import all_cases
from benchmarks.casebook.judging import judge
from benchmarks.casebook.staging import staged


def report(cases, is_verbose):
    print("| Case | Cause named | Calls | Bytes | Packets | False finding on the twin |")
    print("|---|---|---|---|---|---|")
    verdicts = []
    for case in cases:
        verdicts.append(verdict := judge(case))
        bug, false = verdict.bug, ", ".join(verdict.twin.accusations)
        cells = [
            f"{case.group}/{case.name}",
            "yes" if bug.names_the_cause else "NO",
            len(bug.answers),
            f"{len(bug.text.encode()):,}",
            f"{bug.packets:,}" if bug.packets else "",
            false or "none",
        ]
        print(f"| {' | '.join(map(str, cells))} |", flush=True)
        if is_verbose:
            print(f'\n"{case.symptom}"\nThe cause: {case.cause}\n\n{bug.text}\n')
            print(f"The twin:\n{verdict.twin.text}\n" if false else "", flush=True)
    missed = [each.case.name for each in verdicts if not each.is_on_target]
    print(f"\n{len(verdicts) - len(missed)} of {len(verdicts)} on target. {' '.join(missed)}")
    return not missed


def leave_running(case, folder):
    def firmhand(*words):
        subprocess.run([sys.executable, "-m", "firmhand", *words], cwd=folder, capture_output=True)

    folder.mkdir(parents=True)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with staged(case, folder, lambda: firmhand("connect")):
        print(f'In {folder}, until Ctrl-C: "{case.symptom}"', flush=True)
        try:
            signal.pause()
        except KeyboardInterrupt:
            firmhand("daemon", "stop")


def main():
    cases = all_cases()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="cases or groups; by default all")
    parser.add_argument("--verbose", action="store_true", help="print the answers too")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="leave one case running there")
    options = parser.parse_args()
    wanted = set(options.names)
    chosen = [case for case in cases.values() if not wanted or wanted & {case.name, case.group}]
    if unknown := wanted - {word for case in chosen for word in (case.name, case.group)}:
        parser.error(f"there is no {', '.join(unknown)}; there are {', '.join(cases)}")
    if options.keep:
        if len(chosen) != 1:
            parser.error("--keep takes one case")
        return leave_running(chosen[0], options.keep)
    with tempfile.TemporaryDirectory() as home:
        os.environ["FIRMHAND_HOME"] = home
        sys.exit(not report(chosen, options.verbose))


if __name__ == "__main__":
    main()
