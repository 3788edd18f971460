"""Run the parsers of tests/parsers/targets under atheris: python -m tools.fuzz [TARGET...]

Inputs that reached new code, each finding and libFuzzer's logs stay in .cache/fuzz/.
"""

import argparse
import contextlib
import io
import json
import os
import random
import re
import resource
import signal
import subprocess
import sys
import tempfile
import time
import traceback
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
CACHE = ROOT / ".cache" / "fuzz"
ATHERIS = "atheris==3.0.0"
INPUT_CPU_S = 3.0  # with every branch counted, which is several times slower than real use
MEMORY_BYTES = 3 << 30  # of address space
STUCK_S = 120  # by the clock, for code that a signal cannot interrupt
# Instrumenting the rest, which parses nothing, would take longer than most runs.
NOT_PARSING = ["bench", "client", "daemon", "firmware/findings", "ops/linux", "ops/operations"]
MAX_INPUT_BYTES = 4096
ODD_NUMBER_SHARE = 0.2
STRETCHED_SHARE = 0.005  # libFuzzer's inputs are too short to show quadratic time


class TooSlow(BaseException):
    """Not an Exception, so that no parser can take it for damage."""


def import_atheris():
    folder = CACHE / f"{ATHERIS}-{sys.implementation.cache_tag}"
    if not folder.exists():
        pip = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]
        subprocess.run([*pip, "install", "--target", folder, ATHERIS], check=True)
    sys.path.append(str(folder))
    import atheris

    return atheris


def place_of(error):
    """Findings count as one if they are of one kind, at the same line of ours."""
    frames = traceback.extract_tb(error.__traceback__)
    ours = [each for each in frames if Path(each.filename).is_relative_to(ROOT / "src")]
    targets = [each for each in frames if Path(each.filename).is_relative_to(ROOT / "tests")]
    frame = (ours or targets or frames)[-1]
    line = frame.name if isinstance(error, TooSlow | RecursionError) else frame.lineno
    return f"{type(error).__name__}-{Path(frame.filename).stem}-{line}"


def too_slow(*_):
    raise TooSlow(f"one input took more than {INPUT_CPU_S:g} s of CPU")


def fuzz(atheris, target, folder, seconds):
    """Ends the process. It goes on past a finding, since the first would hide all others."""
    from tests.parsers.targets.table import ODD_NUMBERS, stretched, with_number

    chance, executions, ends_s = random.Random(), 0, time.process_time() + seconds

    def attempt(data):
        nonlocal executions
        executions += 1
        try:
            signal.setitimer(signal.ITIMER_PROF, INPUT_CPU_S)
            try:
                target.run(data)
            finally:
                signal.setitimer(signal.ITIMER_PROF, 0)
        except (Exception, TooSlow) as error:
            path = folder / "findings" / place_of(error)
            if not path.exists() or len(data) < path.stat().st_size:
                path.write_bytes(data)
                report = "".join(traceback.format_exception(error))
                path.with_suffix(".txt").write_text(report, "utf-8", "backslashreplace")

    def one_input(data):
        attempt(data)
        if data and chance.random() < ODD_NUMBER_SHARE:
            attempt(with_number(data, chance.randrange(len(data)), chance.choice(ODD_NUMBERS)))
        if data and chance.random() < STRETCHED_SHARE:
            attempt(stretched(data, chance.randrange(len(data)), chance.randint(1, 3)))
        if time.process_time() > ends_s:
            (folder / "done.json").write_text(json.dumps({"executions": executions}))
            os._exit(0)

    signal.signal(signal.SIGPROF, too_slow)
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY_BYTES, MEMORY_BYTES))
    options = [f"-max_len={MAX_INPUT_BYTES}", f"-timeout={STUCK_S}", "-len_control=0"]
    options += [f"-artifact_prefix={folder / 'findings'}/"]
    atheris.Setup([sys.argv[0], *options, str(folder / "corpus")], one_input)
    atheris.Fuzz()


def prepare(folder, seeds):
    """The last run's findings join the corpus, so each is found again unless it has been fixed."""
    for part in ("corpus", "findings"):
        (folder / part).mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(seeds):
        (folder / "corpus" / f"seed-{number}").write_bytes(seed)
    for path in (folder / "findings").iterdir():
        if path.suffix == ".txt":
            path.unlink()
        else:
            path.replace(folder / "corpus" / f"found-{path.name}")
    (folder / "done.json").unlink(missing_ok=True)


def run(atheris, name, target, seconds):
    """In a copy of this process, since libFuzzer runs once and instrumenting takes long."""
    folder = CACHE / "targets" / name
    prepare(folder, target.seeds())
    if not (child := os.fork()):
        try:
            log = os.open(folder / "log", os.O_WRONLY | os.O_CREAT | os.O_TRUNC)
            for stream in (1, 2):
                os.dup2(log, stream)
            fuzz(atheris, target, folder, seconds)
        except BaseException:
            traceback.print_exc()
        os._exit(1)
    os.waitpid(child, 0)

    findings = sorted(path for path in (folder / "findings").iterdir() if path.suffix != ".txt")
    done = folder / "done.json"
    executions = json.loads(done.read_text())["executions"] if done.exists() else 0
    findings += [] if done.exists() else [folder / "log"]
    edges = re.findall(r" cov: (\d+)", (folder / "log").read_text(errors="replace")) or ["0"]
    print(f"{name:<24}{executions:>12,}{int(edges[-1]):>8,}{len(findings):>10}", flush=True)
    return findings


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="*", metavar="TARGET", help="default: all")
    parser.add_argument("--seconds", type=float, default=10, help="of CPU, for each target")
    arguments = parser.parse_args()

    atheris = import_atheris()
    with tempfile.TemporaryDirectory(prefix="firmhand-fuzz-") as scratch:
        tempfile.tempdir = os.environ["FIRMHAND_HOME"] = scratch
        os.environ["OPENBLAS_NUM_THREADS"] = "1"  # its threads take most of the address space
        left_out = [
            ".".join(path.relative_to(ROOT / "src").with_suffix("").parts)
            for package in NOT_PARSING
            for path in (ROOT / "src" / "firmhand" / package).rglob("*.py")
        ]
        with (
            contextlib.redirect_stderr(io.StringIO()),  # it names each module
            atheris.instrument_imports(["firmhand"], left_out, enable_loader_override=False),
        ):
            from tests.parsers.targets import TARGETS
        if unknown := set(arguments.targets) - set(TARGETS):
            parser.error(f"no target {', '.join(sorted(unknown))}; there are {', '.join(TARGETS)}")

        print(f"{'target':<24}{'executions':>12}{'edges':>8}{'findings':>10}", flush=True)
        findings = [
            finding
            for name in arguments.targets or TARGETS
            for finding in run(atheris, name, TARGETS[name], arguments.seconds)
        ]
    for path in findings:
        print(path.relative_to(ROOT))
    return 1 if findings else 0


if __name__ == "__main__":
    sys.exit(main())
