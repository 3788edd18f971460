"""How long `read_capture` takes over ten million samples, and how much it says.

python -m benchmarks.captures

Our time is the lesser of this process's CPU time and the elapsed time less sigrok-cli's CPU time.
A busy machine inflates the second, and work on two threads the first, so run it on an idle one.
"""

import contextlib
import os
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil

from firmhand.formats.captures.capture import Capture
from firmhand.formats.captures.sigrok import write_sr
from tests.signals.waves import analog, capture_of, clock, digital, noise, trapezoid, uart
from tests.support.labs import Lab

SAMPLES = 10_000_000
RUNS = 3
LIMIT_S, LIMIT_BYTES = 2.0, 2000


def _clocks(periods):
    lines = [clock(p, cycles=int(SAMPLES / p) - 1, name=f"D{n}") for n, p in enumerate(periods)]
    return capture_of(*lines, ticks=SAMPLES)


def _cases():
    random = np.random.default_rng(1)
    yield "one busy UART", capture_of(uart(random.bytes(115_000), 8.68), ticks=SAMPLES)
    yield "16 clocks, of 10 to 160 samples", _clocks(10.01 * np.arange(1, 17))
    yield "16 clocks, of 4 samples", _clocks([4.01] * 16)
    flips = (np.flatnonzero(random.integers(0, 2, SAMPLES - 1, bool)) + 1 for _ in range(16))
    lines = (digital(edges, f"D{n}") for n, edges in enumerate(flips))
    yield "16 lines of random bits", capture_of(*lines, ticks=SAMPLES)
    wave = 3.3 * trapezoid(1000, 20, SAMPLES // 1000) + noise(SAMPLES, 0.03)
    yield "one noisy analog square wave", Capture(1e6, SAMPLES, analog=(analog(wave),))


def _report(lab, name, path, decode=None):
    """Whether it is within the limits."""

    def once(**options):
        before, started = psutil.Process().cpu_times(), time.perf_counter()
        answer = lab.read_capture(path=path, decode=decode, **options)
        spent = np.subtract(psutil.Process().cpu_times(), before)
        sigrok_s = spent[2:4].sum()
        ours_s = min(spent[:2].sum(), time.perf_counter() - started - sigrok_s)
        return ours_s, sigrok_s, len(answer.text.encode())

    ours_s, sigrok_s, size = min(once() for _ in range(RUNS))
    plotted_s = min(once(plot=True)[0] for _ in range(RUNS))
    is_met = ours_s <= LIMIT_S and size <= LIMIT_BYTES
    print(
        f"{name:32} {ours_s:5.2f} s  {plotted_s:5.2f} s with a plot  {sigrok_s:5.2f} s in sigrok"
        f"  {size:5} bytes{'' if is_met else '  MISSED'}",
        flush=True,
    )
    return is_met


def _reports(lab):
    session, export = lab.folder / "case.sr", lab.folder / "case.csv"
    for name, capture in _cases():
        write_sr(capture, session)
        yield _report(lab, name, session)
        if "UART" in name:
            yield _report(lab, "the same UART, decoded", session, "uart:rx=TX")
    with export.open("w") as file:
        file.write("Time(s),CH1V\n")
        for second, volts in enumerate(capture.analog[0].samples.reshape(-1, 1_000_000)):
            file.writelines(f"{second}.{us:06},{v:.2f}\n" for us, v in enumerate(volts.tolist()))
    yield _report(lab, "the same wave, as CSV", export)


def main():
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["FIRMHAND_HOME"] = str(Path(scratch, "home"))
        with contextlib.closing(Lab(Path(scratch))) as lab:
            met = list(_reports(lab))
    print(f"at most {LIMIT_S:g} s without a plot, and {LIMIT_BYTES:,} bytes; best of {RUNS}")
    print(f"load {psutil.getloadavg()[0]:.1f} on {os.cpu_count()} cores")
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
