"""I2C messages: an address and its bytes, put together from sigrok's annotations."""

from dataclasses import dataclass, field

import numpy as np

from firmhand.formats.captures.decoders import Annotation
from firmhand.signals.buses.decoded import hex_words
from firmhand.signals.buses.i2c_lines import CLOCKS_PER_BYTE, Segments
from firmhand.signals.edges import FINE

_HIGH_SPEED_CODES = range(0x04, 0x08)  # which no device may acknowledge
_EEPROMS = range(0x50, 0x58)
_TEN_BIT_PREFIXES = range(0x78, 0x7C)


@dataclass(slots=True)
class Message:
    start: int
    end: int
    is_stopped: bool
    is_cut: bool  # by the end of the capture
    spare_bits: int
    address: int | None = None
    is_read: bool = False
    data: list[str] = field(default_factory=list)
    nacks: dict[int, int] = field(default_factory=dict)  # ticks by byte; the address is byte 0
    is_poll: bool = False

    @property
    def is_refused(self) -> bool:
        return 0 in self.nacks and self.address not in _HIGH_SPEED_CODES

    @property
    def data_nacks(self) -> dict[int, int]:
        """Without the one that ends a read."""
        normal = (0, len(self.data)) if self.is_read else (0,)
        found = {place: tick for place, tick in self.nacks.items() if place not in normal}
        return {} if self.is_refused else found

    @property
    def device(self) -> str:
        if self.address and self.address in _TEN_BIT_PREFIXES and self.data and not self.is_read:
            return f"0x{self.address & 3}{self.data[0]} (10-bit)"
        return f"0x{self.address:02X}"

    def text(self, previous: "Message | None") -> str:
        """The address is left out where the message before, in this transaction, gave it."""
        parts = []
        if self.address is not None:
            if not previous or previous.address != self.address or previous.is_refused:
                parts.append(self.device)
            parts.append("read" if self.is_read else "write")
            if self.is_refused:
                parts.append("busy" if self.is_poll else "NACK")
            nacks = self.data_nacks
            words = [f"{word} NACK" if n in nacks else word for n, word in enumerate(self.data, 1)]
            parts.append(hex_words(words[self.device.endswith("bit)") :]))
        if self.is_cut:
            parts.append("(no STOP before the capture ends)")
        elif self.spare_bits:
            parts.append(f"(broken off after {self.spare_bits} of 9 bits)")
        return " ".join(filter(None, parts)) or "START with no address"


def messages_of(segments: Segments, found: list[Annotation]) -> list[Message]:
    starts, ends = ((moments + FINE // 2) // FINE for moments in (segments.starts, segments.ends))
    columns = starts, ends, segments.is_stopped, segments.is_cut, segments.bits % CLOCKS_PER_BYTE
    messages = list(map(Message, *(column.tolist() for column in columns)))
    places = np.searchsorted(starts, [item.start for item in found], "right") - 1
    for item, place in zip(found, places.tolist(), strict=True):
        message = messages[place]
        kind, _, value = item.text.partition(": ")
        if message.address is None and not kind.startswith("Address"):
            continue  # in noise, where STARTs lie a sample apart
        if kind == "NACK":
            message.nacks[len(message.data)] = item.start
        elif kind.startswith("Address"):
            message.address, message.is_read = int(value, 16), kind.endswith("read")
        elif kind.startswith("Data"):
            message.data.append(value)
    for message in messages:
        if message.spare_bits == 1 and len(message.data) in message.nacks:
            message.spare_bits = 0  # some controllers give a clock more as they end a message
    return messages


def mark_polls(messages: list[Message], longest: float, end: int) -> list[int]:
    """A device that has just been written to may refuse its address until it is ready.

    Returns how long each such spell was seen to last, in ticks.
    """
    spells: list[tuple[int, list[Message]]] = []
    current: dict[int | None, tuple[int, list[Message]]] = {}  # since when, by address
    for message in messages:
        if message.is_refused:
            if message.address in current:
                current[message.address][1].append(message)
        elif message.address is not None:
            if message.address in current:
                spells.append(current.pop(message.address))
            if message.data and not message.is_read and not message.nacks and message.is_stopped:
                current[message.address] = (message.end, [])
    # Only an EEPROM's address earns the benefit of the doubt when the capture ends first.
    spells += [
        spell
        for address, spell in current.items()
        if address in _EEPROMS and end - spell[0] <= longest
    ]
    spells = [
        (since, polls) for since, polls in spells if polls and polls[-1].nacks[0] - since <= longest
    ]
    for _, polls in spells:
        for poll in polls:
            poll.is_poll = True
    return [polls[-1].nacks[0] - since for since, polls in spells]


def transactions_of(messages: list[Message]) -> list[Annotation]:
    """A row runs to a STOP, or to a refusal, so that tries with repeated STARTs fold too."""
    rows = []
    parts: list[str] = []
    previous, start = None, 0
    for message in messages:
        if not previous:
            start = message.start
        parts.append(message.text(previous))
        previous = message
        if message.is_stopped or message.is_cut or message.is_refused:
            more = "" if message.is_stopped or message.is_cut else ", restart"
            rows.append(Annotation(start, message.end, ", restart, ".join(parts) + more))
            parts, previous = [], None
    return rows
