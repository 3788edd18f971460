"""What the journal holds."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum


class Source(StrEnum):
    CONSOLE = "console"
    CORE = "core"
    PROBE = "probe"
    OPERATION = "operation"


class Kind(StrEnum):
    LINE = "line"  # the device's own words
    SENT = "sent"
    FAULT = "fault"
    RESET = "reset"  # one that nobody asked us for
    STOP = "stop"  # the core stopped by itself
    RUN = "run"  # a halt, start or reset that we made
    LINK = "link"
    LINK_LOST = "link_lost"
    CALL = "call"


NOTABLE = (Kind.FAULT, Kind.RESET, Kind.STOP, Kind.LINK_LOST)


@dataclass(frozen=True)
class Event:
    cursor: int  # grows with every event; 0 for a line that is not yet finished
    time: float  # seconds since 1970
    board: str
    source: str
    kind: str
    text: str

    @property
    def clock(self) -> str:
        return datetime.fromtimestamp(self.time).strftime("%H:%M:%S.%f")[:-3]
