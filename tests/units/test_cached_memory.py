"""The cache between analysis and a probe."""

import random

from hypothesis import given, settings
from hypothesis import strategies as st

from firmhand.bench.mcu.live import CachedMemory

RAM = random.Random(1).randbytes(4096)
SMALLEST_PACKET_BYTES = 60


class Memory:
    def __init__(self):
        self.packets = 0

    def read(self, address, length):
        assert address + length <= len(RAM)
        self.packets += -(-length // SMALLEST_PACKET_BYTES)
        return RAM[address : address + length]


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.lists(st.tuples(st.integers(0, len(RAM) - 1), st.integers(0, 1100)), max_size=5))
def test_any_read_gives_the_bytes_and_stays_inside_the_memory(reads):
    cached = CachedMemory(Memory())
    for address, length in reads:
        wanted = RAM[address : address + length]
        assert cached.read(address, len(wanted)) == wanted


def test_walking_a_stack_word_by_word_fills_its_packets():
    cached = CachedMemory(memory := Memory())
    for address in range(0, len(RAM), 4):
        cached.read(address, 4)
    assert memory.packets <= 1.1 * len(RAM) / SMALLEST_PACKET_BYTES
