"""How fast RTT is drained, as a share of a raw read of RAM: bytes for each probe packet."""

import contextlib
import os
import sys
import tempfile
from pathlib import Path

from tests.support.labs import Lab, eventually
from tests.support.live import journalled, rtt_firmware
from tests.support.sims import simulator

TARGET = 0.8
RAW_BYTES = 32 * 1024
LINES, LINE_BYTES = 600, 256
ROUND_TRIP_S = 0.001  # as on USB, so that the firmware has as long to fill its buffer
CASES = ((64, 1024), (64, 4096), (512, 1024), (512, 4096), (512, 8192))  # packet and buffer


def measure(packet_bytes, buffer_bytes):
    elf = rtt_firmware(buffer_bytes=buffer_bytes)
    with (
        tempfile.TemporaryDirectory() as folder,
        simulator(elf=elf, packet_size=packet_bytes) as sim,
        contextlib.closing(Lab(Path(folder))) as lab,
    ):
        lab.use(sim, allow=["write"], elf=elf, console=None)
        lab.connect()
        before = sim.control.packets()
        lab.read_memory(at="0x20000000", length=RAW_BYTES)
        raw = RAW_BYTES / (sim.control.packets() - before)

        sim.control.inject(delay_s=ROUND_TRIP_S)
        lab.send_console(text="flood")
        journal = lab.bench.journal
        since, before = journal.cursor, sim.control.packets()
        eventually(lambda: journal.cursor >= since + LINES, timeout_s=300)
        lines, packets = journal.cursor - since, sim.control.packets() - before
        assert set(journalled(lab, since=since)) == {"x" * (LINE_BYTES - 1)}
        return raw, lines * LINE_BYTES / packets


def main():
    print("packet  buffer   raw B/packet   RTT B/packet   share")
    is_met = True
    for packet_bytes, buffer_bytes in CASES:
        raw, drained = measure(packet_bytes, buffer_bytes)
        print(
            f"{packet_bytes:>6}{buffer_bytes:>8}{raw:>15.1f}{drained:>15.1f}{drained / raw:>8.0%}"
        )
        is_met &= drained / raw >= TARGET
    return 0 if is_met else f"The target is {TARGET:.0%}."


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home:
        os.environ["FIRMHAND_HOME"] = home
        sys.exit(main())
