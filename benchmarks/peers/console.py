"""Commands on the virtual Linux board, against labgrid's ShellDriver. Each has a fresh board."""

import contextlib
import statistics
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from benchmarks.peers.clients import Script
from benchmarks.peers.tables import ms
from tests.support import labgrid
from tests.support.labs import Lab, board_table
from tests.support.linux import linux_board

MAX_RATIO = 0.5
RUNS = 40
TIMEOUT_S, SHORT_TIMEOUT_S = 15.0, 2.0
NAMES = ("firmhand", f"labgrid {labgrid.VERSION}")


class Ran(NamedTuple):
    outcome: str
    output: bytes  # or the report of what went wrong
    status: int | None
    time_s: float


def _kernel_says(level):
    return f"echo one; echo '<{level}>usb 1-1: device reset' > /dev/kmsg; sleep 0.2; echo two"


_OCTETS = "".join(f"\\{byte:o}" for byte in range(256))
_LOOK_ALIKES = ("root@sim:~# ", "sim login: ", "=> ")
_PANIC = "[   12.345678] Kernel panic - not syncing: Attempted to kill init!"
# The command, its output and its status. A final newline is not compared: labgrid gives lines.
CASES = {
    "A pipe": ("echo a b | grep a | tr a-z A-Z", "A B", 0),
    "An exit status, and stderr": ("echo out; echo err >&2; exit 7", "out\nerr", 7),
    "No final newline": ("printf abc", "abc", 0),
    "A command of 300 characters": (f"echo {'x' * 300}", "x" * 300, 0),
    "A command of 6,000 characters": (f"echo {'x' * 6000}", "x" * 6000, 0),
    "A here-document": ("cat <<'E'\n$one `two`\nthree\nE", "$one `two`\nthree", 0),
    "A tab in the command": ("printf '%s' 'a\tb'", "a\tb", 0),
    "UTF-8": ("echo 固件é", "固件é", 0),
    "A comment and `!`": ("echo 'wow!' # it's a comment", "wow!", 0),
    "An unbalanced quote": ("echo 'unbalanced", None, 2),
    "ANSI codes": (r"printf '\033[31mred\033[0m'", "\x1b[31mred\x1b[0m", 0),
    "Every byte value": (f"printf '{_OCTETS}'", bytes(range(256)), 0),
    "Output like prompts": (
        "; ".join(f"echo '{each}'" for each in _LOOK_ALIKES),
        "\n".join(_LOOK_ALIKES),
        0,
    ),
    "Output like a panic": (f"echo '{_PANIC}'", _PANIC, 0),
    "A kernel error meanwhile": (_kernel_says(3), "one\ntwo", 0),
    "A kernel emergency meanwhile": (_kernel_says(0), "one\ntwo", 0),
    "24 KB of output": ("seq 5000", "\n".join(map(str, range(1, 5001))), 0),
    "A background job": ("sleep 20 & echo started", "started", 0),
    "A command that reads stdin": ("cat", "", 0),
}
ENDLESS = {
    "A timeout, then the next command": "sleep 1000",
    "The same, ignoring Ctrl-C": "trap '' INT; while :; do sleep 1; done",
}


@contextlib.contextmanager
def through_firmhand(board):
    def run(command, timeout_s):
        started_s = time.perf_counter()
        data = lab.run_command(command=command, timeout_s=timeout_s).data
        time_s = time.perf_counter() - started_s
        output = "\n".join([data["output"], *data["crash"]]).encode()
        if data["path"]:
            output = (lab.folder / data["path"]).read_bytes()
        return Ran(data["outcome"], output.removesuffix(b"\n"), data["exit_status"], time_s)

    with tempfile.TemporaryDirectory() as folder, contextlib.closing(Lab(Path(folder))) as lab:
        lab.write(board_table(**board.settings))
        lab.allowed = {"write"}
        yield run


@contextlib.contextmanager
def through_labgrid(board):
    def run(command, timeout_s):
        outcome, output, *rest = script.ask(command, timeout_s)
        return Ran(outcome, output.encode("latin-1", "replace"), *rest)

    port = board.console.rpartition(":")[2]
    with Script(labgrid.labgrid_program("python"), "labgrid_shell.py", port) as script:
        yield run


def _gives(ran, output, status):
    wanted = output.encode() if isinstance(output, str) else output
    return ran.status == status and wanted in (None, ran.output)


def _verdict(is_right, ran):
    word = "right" if is_right else "timeout" if ran.outcome == "timeout" else "wrong"
    return word, ms(ran.time_s)


def try_cases(run):
    for name, (command, *truth) in CASES.items():
        ran = run(command, TIMEOUT_S)
        yield name, _verdict(_gives(ran, *truth), ran)
    for name, command in ENDLESS.items():
        timed_out = run(command, SHORT_TIMEOUT_S).outcome == "timeout"
        ran = run("echo next", TIMEOUT_S)
        yield name, _verdict(timed_out and _gives(ran, "next", 0), ran)
    ran = run("echo c > /proc/sysrq-trigger", TIMEOUT_S)
    yield "A panic is reported as one", _verdict(b"Kernel panic" in ran.output, ran)


def latency(board, run):
    """The median time of `true`; then the bytes typed and received for it, and for the first."""

    def traffic(runs):
        typed, received = len(board.typed), len(board.output)
        results = [run("true", 60.0) for _ in range(runs)]
        assert all(ran.status == 0 for ran in results), results
        sizes = [(len(board.typed) - typed) // runs, (len(board.output) - received) // runs]
        return statistics.median(ran.time_s for ran in results), sizes

    _, set_up = traffic(1)
    median_s, each = traffic(RUNS)
    return [median_s, *each, *set_up]


def measure(through):
    with linux_board() as board:
        board.wait_for("login:")
        with through(board) as run:
            return latency(board, run), dict(try_cases(run))


def run(report):
    (our_latency, ours), (their_latency, theirs) = map(measure, (through_firmhand, through_labgrid))
    our_count, their_count = (
        sum(word == "right" for word, _ in cases.values()) for cases in (ours, theirs)
    )
    report.table(
        "Console cases, on BusyBox",
        ["Case", NAMES[0], "Time", NAMES[1], "Time"],
        [
            *([name, *ours[name], *theirs[name]] for name in ours),
            [f"Right, of {len(ours)}", our_count, "", their_count, ""],
        ],
    )
    report.target("firmhand gets every console case right", our_count == len(ours))
    report.table(
        f"Running `true`, medians of {RUNS}",
        ["Tool", "Time", "Bytes typed", "Bytes received", "First time: typed", "Received"],
        [
            [name, ms(time_s), *sizes]
            for name, (time_s, *sizes) in zip(NAMES, (our_latency, their_latency), strict=True)
        ],
    )
    ratio = our_latency[0] / their_latency[0]
    report.target(f"{ratio:.2f} of labgrid's time, at most {MAX_RATIO}", ratio <= MAX_RATIO)
