"""Turn a device's bytes into lines of harmless text, however the bytes are split up."""

import codecs
import re
from dataclasses import dataclass

from firmhand.model.text import printable

MAX_LINE_LENGTH = 4096
_LINE_BREAK = re.compile(r"([\r\n])")
_COLOUR_OR_CURSOR = re.compile(r"\x1b\[[0-9;?]{0,32}[A-Za-z]")


@dataclass(frozen=True)
class Line:
    time: float  # when its first byte arrived
    text: str


class LineSplitter:
    """LF, CR, and any number of CRs before or after an LF each end one line."""

    def __init__(self) -> None:
        self._decoder = codecs.getincrementaldecoder("utf-8")("backslashreplace")
        self._pending = ""
        self._started = 0.0
        self._ended_by_cr = False

    @property
    def unfinished(self) -> Line | None:
        return self._line(self._pending) if self._pending else None

    def feed(self, data: bytes, now: float) -> list[Line]:
        lines = []
        for piece in filter(None, _LINE_BREAK.split(self._decoder.decode(data))):
            if not self._pending:
                self._started = now
            if piece in ("\r", "\n"):
                if self._pending or (piece == "\n" and not self._ended_by_cr):
                    lines.append(self._line(self._pending))
                    self._ended_by_cr = piece == "\r"
                elif piece == "\n":
                    self._ended_by_cr = False
                self._pending = ""
                continue
            self._pending += piece
            while len(self._pending) > MAX_LINE_LENGTH:
                lines.append(self._line(self._pending[:MAX_LINE_LENGTH]))
                self._pending, self._started = self._pending[MAX_LINE_LENGTH:], now
        return lines

    def finish(self) -> list[Line]:
        """End the unfinished line here, because what follows belongs to something else."""
        line, self._pending = self.unfinished, ""
        return [line] if line else []

    def _line(self, text: str) -> Line:
        return Line(self._started, printable(_COLOUR_OR_CURSOR.sub("", text)))
