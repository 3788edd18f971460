"""Eight Linux boards talk without a pause at 1.5 Mbaud. Is every byte logged, in flat memory?"""

import argparse
import contextlib
import multiprocessing
import os
import sys
import tempfile
import time
from itertools import zip_longest
from pathlib import Path

import psutil

from firmhand.journal.store import Filter
from firmhand.model.events import Kind
from tests.support.labs import Lab, board_table

BOARDS = 8
BAUD = 1_500_000
BYTES_PER_S = BAUD // 10  # with a start bit and a stop bit
LINE_BYTES = 80
TICK_S = 0.004
DRIVER_BUFFER_BYTES = 46 << 10  # with a pseudo-terminal's own 18 KiB, a serial port's 64 KiB
MAX_GROWTH_MIB = 8
MAX_SLOWDOWN = 1.02


def line(number):
    text = f"[{number // 1000:5}.{number % 1000:06}] eth0: frame {number} "
    return text.ljust(LINE_BYTES - 2, ".")


def talk(devices, total_lines, overrun_bytes):
    """Like a UART, this does not wait: what the port's buffer cannot take is lost."""
    held = {device: bytearray() for device in devices}
    sent, most = 0, int(4 * TICK_S * BYTES_PER_S) // LINE_BYTES
    started = time.monotonic()
    while sent < total_lines or any(held.values()):
        time.sleep(TICK_S)
        due = int((time.monotonic() - started) * BYTES_PER_S) // LINE_BYTES
        # After a stall of its own it catches up gradually, since no wire delivers in one burst.
        due = min(due, sent + most, total_lines)
        data = "".join(f"{line(number)}\r\n" for number in range(sent, due)).encode()
        sent = due
        for device, buffer in held.items():
            buffer += data
            with contextlib.suppress(BlockingIOError):
                del buffer[: os.write(device, buffer)]
            overrun_bytes.value += len(buffer[DRIVER_BUFFER_BYTES:])
            del buffer[DRIVER_BUFFER_BYTES:]


def wrong_lines(journal, board, total_lines):
    events = journal.after(0, Filter(boards=[board], kinds=[Kind.LINE]), journal.cursor)
    pairs = zip_longest((event.text for event in events), map(line, range(total_lines)))
    return sum(logged != sent for logged, sent in pairs)


def measure(lab, seconds):
    pairs = {f"board{number}": os.openpty() for number in range(BOARDS)}
    tables = [
        board_table(name, console=os.ttyname(port), baud=BAUD, linux=True)
        for name, (_, port) in pairs.items()
    ]
    lab.write(*tables)
    lab.bench.refresh()
    for name, (device, _) in pairs.items():
        os.set_blocking(device, False)
        lab.bench.boards[name].console.open()  # `connect` would wait for the board to answer
    total_lines = seconds * BYTES_PER_S // LINE_BYTES
    forking = multiprocessing.get_context("fork")
    overrun_bytes = forking.RawValue("q")
    devices = [device for device, _ in pairs.values()]
    talker = forking.Process(target=talk, args=(devices, total_lines, overrun_bytes))
    resident_mib, backlog_mib = [], []
    consoles = [board.console for board in lab.bench.boards.values()]
    started, cpu_started = time.monotonic(), time.process_time()
    talker.start()
    while talker.is_alive():
        talker.join(0.5)
        resident_mib.append(psutil.Process().memory_info().rss / 2**20)
        backlog_mib.append(sum(console.backlog_bytes for console in consoles) / 2**20)
    elapsed_s, cpu_s = time.monotonic() - started, time.process_time() - cpu_started
    journal = lab.bench.journal
    cursor = None
    while cursor != journal.cursor:
        cursor = journal.cursor
        time.sleep(1)
    wrong = sum(wrong_lines(journal, name, total_lines) for name in pairs)
    warm_mib = resident_mib[len(resident_mib) // 4]
    growth_mib = max(resident_mib) - warm_mib
    print(
        f"{BOARDS * total_lines:,} lines in {elapsed_s:.1f} s, at {cpu_s / elapsed_s:.0%} of a core"
    )
    print(f"{overrun_bytes.value:,} bytes overran a port; {wrong:,} lines are missing or wrong")
    print(f"memory: {warm_mib:.0f} MiB after the first quarter, then {growth_mib:+.1f} MiB")
    print(f"at most {max(backlog_mib):.1f} MiB waited to be logged, as happens on a busy machine")
    return not wrong and growth_mib <= MAX_GROWTH_MIB and elapsed_s <= seconds * MAX_SLOWDOWN


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=60)
    seconds = parser.parse_args().seconds
    with tempfile.TemporaryDirectory() as folder:
        os.environ["FIRMHAND_HOME"] = str(Path(folder, "home"))
        with contextlib.closing(Lab(Path(folder))) as lab:
            is_met = measure(lab, seconds)
    return 0 if is_met else f"The target is full speed, no loss, and {MAX_GROWTH_MIB} MiB more."


if __name__ == "__main__":
    sys.exit(main())
