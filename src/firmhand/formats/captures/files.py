"""Reading a capture, whose format is told by its content."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from firmhand.formats.captures.capture import Analog, Capture, Digital
from firmhand.formats.captures.exports import read_csv
from firmhand.formats.captures.limits import MAX_TEXT_BYTES, Malformed, check_scales, check_size
from firmhand.formats.captures.sigrok import read_sr
from firmhand.formats.captures.vcd import read_vcd
from firmhand.model.decoding import decoded, encoding_of, plain_lines
from firmhand.model.errors import FirmhandError
from firmhand.model.text import printable
from firmhand.model.typing_slips import no_file

_FORMATS = "Give a sigrok .sr file, a VCD, or a CSV export of Saleae Logic, sigrok or a scope."
MAX_LINE_LETTERS = 1 << 20  # no less than a piece, so only a piece's last line can be longer
_HEAD_BYTES = 4096
_PIECE_LETTERS = 1 << 18  # so that the work on one stays in the processor's cache
_VCD_KEYWORD = re.compile(r"^\s*\$(date|version|timescale|comment|scope|var)\b", re.MULTILINE)
_Channel = TypeVar("_Channel", Digital, Analog)


def read_capture_file(path: Path) -> Capture:
    name = printable(str(path))
    try:
        if not path.is_file():
            raise no_file(path, str(path), "Correct the path.")
        capture = _read(path)
        check_scales(capture)
        if not capture.spectra and not (capture.ticks and (capture.digital or capture.analog)):
            raise Malformed("holds no samples")
    except OSError as error:
        raise FirmhandError("bad_capture", f"{name} cannot be read: {error.strerror}.") from None
    except Malformed as error:
        raise FirmhandError(
            "bad_capture", f"{name} {printable(str(error)[:300])}.", _FORMATS
        ) from None
    taken: set[str] = set()
    return replace(
        capture,
        digital=tuple(_named_apart(each, taken) for each in capture.digital),
        analog=tuple(_named_apart(each, taken) for each in capture.analog),
    )


def _read(path: Path) -> Capture:
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES)
    if head.startswith(b"PK"):
        if b"meta.json" in head or b"digital-0.bin" in head:
            raise Malformed("is Saleae's own format: in Logic, export the raw data as CSV")
        return read_sr(path)
    if not head:
        raise Malformed("is empty")
    text = plain_lines(decoded(head))
    if "\0" in text:
        raise Malformed("is binary, and not a sigrok session")
    check_size(path.stat().st_size, MAX_TEXT_BYTES, "bytes of text")

    def pieces() -> Iterator[str]:
        with path.open(encoding=encoding_of(head), errors="replace") as file:
            while piece := file.read(_PIECE_LETTERS):
                rest = file.readline(MAX_LINE_LETTERS + 1)
                last_line = len(piece) - piece.rfind("\n") - 1 + len(rest.removesuffix("\n"))
                check_size(last_line, MAX_LINE_LETTERS, "letters in a line")
                yield plain_lines(piece + rest)

    return read_vcd(pieces()) if _VCD_KEYWORD.search(text) else read_csv(pieces)


def _named_apart(channel: _Channel, taken: set[str]) -> _Channel:
    name, copy = channel.name, 1
    while name in taken:
        copy += 1
        name = f"{channel.name}_{copy}"
    taken.add(name)
    return replace(channel, name=name)
