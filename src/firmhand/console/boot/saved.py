"""A log as a terminal program saved it."""

import json
import re
from pathlib import Path
from typing import NamedTuple

from firmhand.console.lines import MAX_LINE_LENGTH
from firmhand.model.decoding import DOS_END, decoded
from firmhand.model.errors import FirmhandError
from firmhand.model.text import printable
from firmhand.model.typing_slips import why_missing

MAX_LOG_BYTES = 32 << 20
MAX_LOG_LINES = 500_000
_PACKED = (b"\x1f\x8b\x08", b"PK\x03\x04", b"\xfd7zXZ\x00", b"\x28\xb5\x2f\xfd")
_LAVA_RECORD = re.compile(r'- \{"dt": "([^"]+)", "lvl": "(\w+)", "msg": (.*)\}$')
# Where PuTTY, MobaXterm, script, screen and Xshell open or close a log, even after a prompt.
_TERMINALS_OWN = re.compile(
    r"(?:=~){11}= \w+ log \d.*|Script (?:started|done) on .*|-- \d+:\S{0,40} -- time-stamp -- .*"
    r"|\[(?:BEGIN|END)\] \d+/\d+/\d+ .*"
)


class LogLine(NamedTuple):
    number: int  # from 1; the parts of a line that holds a lone CR share one
    text: str  # printable
    time: float | None = None  # when it arrived, if we heard it ourselves


def load(path: Path) -> list[LogLine]:
    if not path.is_file():
        raise _bad_log(path, "is not a file", why_missing(path) or "Give a saved console log.")
    if path.stat().st_size > MAX_LOG_BYTES:
        raise _too_long(path, f"{MAX_LOG_BYTES >> 20} MiB")
    content = path.read_bytes()
    if content.startswith(_PACKED):
        raise _bad_log(path, "is compressed", "Unpack it first.")
    if max(content.count(b"\n"), content.count(b"\r") // 2) > MAX_LOG_LINES:
        raise _too_long(path, f"{MAX_LOG_LINES:,} lines")
    return split(content)


def split(content: bytes) -> list[LogLine]:
    if content.count(0) <= len(content) // 4:  # no UTF-16, though line noise can look like its mark
        content = content.lstrip(b"\xff\xfe")
    text = decoded(content, errors="backslashreplace").replace("\ufeff", "").rstrip(DOS_END)
    return [
        LogLine(number, printable(part[:MAX_LINE_LENGTH]))
        for number, line in enumerate(_TERMINALS_OWN.sub("", text).split("\n"), 1)
        for part in _unwrapped(line.rstrip("\r")).split("\r")
        if part
    ]


def _unwrapped(line: str) -> str:
    """LAVA keeps each line of the console in a record, among records of its own."""
    record = _LAVA_RECORD.match(line)
    if record is None:
        return line
    if record[2] != "target" or not record[3].startswith('"'):
        return ""
    try:
        message = json.loads(record[3].replace("\\e", "\\u001b"))
    except ValueError:
        message = record[3].strip('"')
    return f"[{record[1]}] {message}".encode(errors="backslashreplace").decode()


def _too_long(path: Path, limit: str) -> FirmhandError:
    return _bad_log(path, f"is past the limit of {limit}", "Cut out the boots that matter.")


def _bad_log(path: Path, problem: str, next_step: str) -> FirmhandError:
    return FirmhandError("bad_log", f"{printable(str(path))} {problem}.", next_step)
