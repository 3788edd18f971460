"""The decoders of live sources, on streams and memories that are made here."""

import binascii
import itertools
import struct

import pytest
from hypothesis import given
from hypothesis import strategies as st

from firmhand.console.itm import ItmDecoder, Loss, Written
from firmhand.firmware.event_recorder import Layout, Recorded, Recorder
from firmhand.firmware.rtt import read_block
from firmhand.model.errors import FirmhandError
from firmhand.model.memory import MemoryMap, Region, Span

RAM = 0x2000_0000
MAP = MemoryMap((Region("ram", "ram", Span.at(RAM, 0x10000)),))
SYNC = bytes(5) + b"\x80"
words = st.integers(0, 0xFFFF_FFFF)


class Ram:
    def __init__(self):
        self.content = bytearray(0x10000)

    def read(self, address, length):
        assert RAM <= address <= address + length <= RAM + len(self.content)
        return bytes(self.content[address - RAM :][:length])

    def put(self, address, data):
        self.content[address - RAM : address - RAM + len(data)] = data


def source_packet(port, data, hardware=False):
    return bytes([port << 3 | hardware << 2 | min(len(data), 3)]) + data


def continued(header, groups):
    return bytes([header, *(group | 0x80 for group in groups[:-1]), groups[-1]])


def groups(most):
    return st.lists(st.integers(0, 127), min_size=1, max_size=most)


payloads = st.sampled_from([1, 2, 4]).flatmap(lambda n: st.binary(min_size=n, max_size=n))
writes = st.builds(Written, st.integers(0, 31), payloads)
skipped = st.one_of(
    st.builds(source_packet, st.integers(0, 31), payloads, st.just(True)),
    st.sampled_from([SYNC, bytes(9) + b"\x80", b"\x10", b"\x60", b"\x08"]),
    st.builds(continued, st.sampled_from([0xC0, 0xD0, 0xE0, 0xF0, 0x94]), groups(4)),
    st.builds(continued, st.just(0xB4), groups(6)),
)
packets = st.lists(st.one_of(writes, skipped, st.just(Loss.OVERFLOW)))


def encoded(items):
    return b"".join(
        source_packet(*item)
        if isinstance(item, Written)
        else b"\x70"
        if item is Loss.OVERFLOW
        else item
        for item in items
    )


def meant(items):
    return [item for item in items if not isinstance(item, bytes)]


@given(packets)
def test_itm_gives_the_same_writes_whole_or_byte_by_byte(items):
    assert ItmDecoder().feed(encoded(items)) == meant(items)
    decoder = ItmDecoder()
    assert [one for byte in encoded(items) for one in decoder.feed(bytes([byte]))] == meant(items)


@given(st.binary(), packets)
def test_itm_recovers_from_any_noise_at_a_synchronisation(noise, items):
    decoder = ItmDecoder()
    decoder.feed(noise + SYNC)
    assert decoder.feed(encoded(items)) == meant(items)


@given(st.integers(0, 9))
def test_itm_finds_its_place_in_text_without_a_synchronisation(lost):
    decoder = ItmDecoder()
    decoder.resynchronise()
    stream = encoded(Written(0, bytes([byte])) for byte in b"ABCDEFGH")
    assert (
        b"".join(one.data for one in decoder.feed(stream[lost:])) == b"ABCDEFGH"[(lost + 1) // 2 :]
    )


def test_itm_pages_and_reserved_headers():
    assert ItmDecoder().feed(b"\x18\x09A\x04") == [Written(33, b"A"), Loss.GARBLED]


def control_block(*descriptors, ups=1, downs=0):
    return struct.pack("<16sII", b"SEGGER RTT", ups, downs) + b"".join(
        struct.pack("<6I", *each) for each in descriptors
    )


@given(st.integers(2, 300), st.integers(0, 3), st.data())
def test_rtt_reads_a_ring_from_any_offset(size, misalignment, data):
    text = data.draw(st.binary(max_size=size - 1))
    offset, start, ram = data.draw(st.integers(0, size - 1)), RAM + 0x100 + misalignment, Ram()
    for at, byte in enumerate(text):
        ram.put(start + (offset + at) % size, bytes([byte]))
    ram.put(RAM, control_block((0, start, size, (offset + len(text)) % size, offset, 0)))
    (channel,) = read_block(ram, RAM, MAP).up
    assert channel.read(ram, channel.unread) == text
    assert channel.room == size - 1 - len(text)


@given(st.lists(st.tuples(st.integers(4, 11), words | st.integers(0, 70)), min_size=1))
def test_rtt_accepts_no_channel_that_would_lead_outside_its_buffer(damage):
    ram = Ram()
    ram.put(RAM, control_block((0, RAM + 0x1000, 64, 10, 3, 0)))
    for word, value in damage:
        ram.put(RAM + 4 * word, struct.pack("<I", value))
    block = read_block(ram, RAM, MAP)
    for channel in (*block.up, *block.down) if block else ():
        assert channel.descriptor < RAM + 24 + 64 * 24
        assert channel.start >> 30 != 1  # peripherals
        for span in channel.spans(channel.read_offset, channel.unread):
            assert span.overlap(channel.span) == span


FIRST, LAST, LOCKED, VALID = (1 << bit for bit in range(24, 28))
STATUS, RING = RAM + 0x40, RAM + 0x100


class Writer(Ram):
    """Writes records as EventRecorder.c does."""

    def __init__(self, count, index=0):
        super().__init__()
        self.count, self.index, self.starts = count, index, 1
        self.put(RAM, struct.pack("<BxHIIIII", 1, 0x101, count, RING, 0, STATUS, 0))
        self.show_status()
        self.recorder = Recorder(Layout.read(self, RAM))
        self.recorder.skip(self)

    def show_status(self):
        crc = binascii.crc_hqx(self.read(RAM, 24), 0xFFFF)
        fields = (crc, self.index, 0, 0, 0, 1000, 0xFFFF_FFFF, self.starts, 0xE1A5276B)
        self.put(STATUS, struct.pack("<2xH8I", *fields))

    def record(self, info, ticks, data):
        at = RING + 16 * (self.index % self.count)
        toggle = ~struct.unpack("<I", self.read(at + 12, 4))[0] & 1 << 31
        fields = (ticks, *struct.unpack("<2I", data.ljust(8, b"\0")))
        info |= VALID | toggle | self.index // self.count % 16 << 20
        info |= sum(field >> 31 << 28 + n for n, field in enumerate(fields))
        self.put(at, struct.pack("<4I", *(f & 0x7FFF_FFFF | toggle for f in fields), info))
        self.index = (self.index + 1) % (1 << 32)
        self.show_status()
        return at

    def news(self):
        return self.recorder.read(self)


def records_of(event, context):
    head, data = event.id | event.in_interrupt << 19, event.data
    if len(data) <= 8:
        return [(head | (len(data) % 8) << 16 | (FIRST | LAST if data else 0), event.ticks, data)]
    parts = [data[at : at + 8] for at in range(0, len(data), 8)]
    last = (0 if event.is_values else len(parts[-1]) << 8) | len(parts) - 1 | LAST
    infos = [head | FIRST, *(0xFF00 | n for n in range(1, len(parts) - 1)), last]
    return [
        (info | context << 16, event.ticks, part) for info, part in zip(infos, parts, strict=True)
    ]


ids = st.integers(0, 0xFEFF)
value_data = st.sampled_from([8, 16]).flatmap(lambda n: st.binary(min_size=n, max_size=n))
events = st.builds(Recorded, ids, words, value_data, st.just(True), st.booleans()) | st.builds(
    Recorded,
    ids,
    words,
    st.binary(max_size=60).filter(lambda data: len(data) != 8),
    st.just(False),
    st.booleans(),
)


@given(st.lists(events, max_size=8), st.sampled_from([0, 60, 0xFFFF_FFFA]), st.randoms())
def test_evr_joins_chains_however_they_interrupt_each_other(written, index, random):
    writer, found, ended = Writer(64, index), [], []
    chains = [(event, records_of(event, context)) for context, event in enumerate(written)]
    while chains := [chain for chain in chains if chain[1]]:
        event, records = random.choice(chains)
        writer.record(*records.pop(0))
        ended += [] if records else [event]
        if random.random() < 0.3 or len(chains) == 1:
            batch = writer.news()
            assert batch.lost_records == 0
            found += batch.events
    assert found == ended


@given(st.lists(events, min_size=1, max_size=30))
def test_evr_accounts_for_every_record_of_an_overrun(written):
    writer = Writer(8)
    for context, event in enumerate(written):
        for record in records_of(event, context % 8):
            writer.record(*record)
    batch = writer.news()
    assert batch.events == written[len(written) - len(batch.events) :]
    assert batch.lost_records == writer.index - sum(len(records_of(e, 0)) for e in batch.events)


@pytest.mark.parametrize(("offset", "bits"), [(12, LOCKED), (4, 1 << 31)])
def test_evr_comes_back_for_a_record_that_was_being_written(offset, bits):
    writer = Writer(8)
    at = writer.record(1 | FIRST | LAST, 0, b"") + offset
    whole = writer.read(at, 4)
    writer.put(at, struct.pack("<I", struct.unpack("<I", whole)[0] ^ bits))
    writer.record(2 | FIRST | LAST, 0, b"")
    assert [event.id for event in writer.news().events] == [2]
    writer.put(at, whole)
    assert [event.id for event in writer.news().events] == [1]


@pytest.mark.parametrize("count", [2, 5])
def test_evr_starts_again_after_a_power_cycle_that_it_did_not_see(count):
    writer, ticks = Writer(8), itertools.count()
    for length in (3, count):
        writer.index = 0
        for number in range(length):
            writer.record(number | FIRST | LAST, next(ticks), b"")
        assert [event.id for event in writer.news().events] == list(range(length))


@given(st.binary(min_size=128, max_size=128), words)
def test_evr_takes_any_content_of_its_ring(noise, index):
    writer = Writer(8)
    writer.put(RING, noise)
    writer.index = index
    writer.show_status()
    assert len(writer.news().events) <= 8


def test_evr_refuses_what_is_no_recorder():
    with pytest.raises(FirmhandError, match="bad_recorder"):
        Layout.read(Ram(), RAM)
