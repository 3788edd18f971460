"""Does `timeline` answer as fast from a million lines as from a hundred thousand?"""

import contextlib
import os
import sys
import tempfile
import time
from pathlib import Path

from firmhand.model.events import Event, Kind, Source
from tests.support.labs import Lab, board_table

SIZES = (100_000, 1_000_000)
MAX_RATIO = 1.5
ROUNDS = 40
BATCH = 10_000


def fill(lab, lines):
    """One board fills the journal. The quiet board and the rare source spoke only at the start."""
    lab.write(board_table("busy"), board_table("quiet"))
    journal = lab.bench.journal
    for number in range(20):
        journal.add("quiet", Source.CONSOLE, Kind.LINE, f"early line {number}")
        journal.add("busy", Source.RTT, Kind.LINE, f"early line {number}")
    for first in range(0, lines, BATCH):
        texts = (f"eth0: frame {number} received" for number in range(first, first + BATCH))
        journal.extend([Event(0, time.time(), "busy", Source.CONSOLE, Kind.LINE, t) for t in texts])


def queries(lines):
    return {
        "tail": {},
        "from a cursor": {"since": lines // 2},
        "tail of the busy board": {"board": "busy"},
        "tail of the quiet board": {"board": "quiet"},
        "tail of a rare source": {"sources": ["rtt"]},
        "tail of a board's rare source": {"board": "busy", "sources": ["rtt"]},
        "tail of two sources": {"sources": ["rtt", "console"]},
        "quiet board, from a cursor": {"board": "quiet", "since": 1},
        "rare source, from a cursor": {"sources": ["rtt"], "since": 1},
    }


def seconds_for(lab, arguments):
    started = time.perf_counter()
    answer = lab.timeline(**arguments)
    elapsed_s = time.perf_counter() - started
    assert answer.data["events"]
    return elapsed_s


def main():
    with contextlib.ExitStack() as stack:
        os.environ["FIRMHAND_HOME"] = stack.enter_context(tempfile.TemporaryDirectory())
        labs = {}
        for lines in SIZES:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            labs[lines] = stack.enter_context(contextlib.closing(Lab(folder)))
            fill(labs[lines], lines)
        print(f"{'query':32}{SIZES[0]:>12,}{SIZES[1]:>12,}   ratio")
        is_met = True
        for name in queries(0):
            rounds = [
                [seconds_for(lab, queries(lines)[name]) for lines, lab in labs.items()]
                for _ in range(ROUNDS)
            ]
            small_s, large_s = map(min, zip(*rounds, strict=True))
            print(
                f"{name:32}{small_s * 1e3:9.1f} ms{large_s * 1e3:9.1f} ms{large_s / small_s:8.2f}"
            )
            is_met &= large_s / small_s <= MAX_RATIO
    return 0 if is_met else f"The target is a ratio of at most {MAX_RATIO}."


if __name__ == "__main__":
    sys.exit(main())
