"""The lines to type at a shell, and what its answers mean. helper.sh is the other end.

Whatever is typed stands in quotes and holds none, so a lost or changed byte can only spoil a line:
it cannot turn a part of it into a command.
"""

import base64
import hashlib
import re
import secrets
import string
from dataclasses import dataclass
from importlib import resources

MAX_COMMAND_BYTES = 65_536
MAX_OUTPUT_BYTES = 1 << 19
PAGE_WORDS = 24  # of 76 characters: twice that still fits a line of the journal
_PIECE_LENGTH = 110  # twice that, with the rest of its line, fits a line editor of 256
_SCRIPT_PIECE_LENGTH = 200
_PLAIN = frozenset((string.ascii_letters + string.digits + " +,-./:=?]^_{}~*").encode())
_PAGE = re.compile(r"(\d+),(\d*),(00|0a),(\d+),(\d+)((?:,[\w+/=.]+)*)")

# Undoes a stray Ctrl-S, and ends a quote left open with a syntax error. Otherwise it is a comment.
# Ctrl-C would do too, but would stop a command whose answer has merely been lost.
RESYNC = "\x11 \r #') #\") #`)\r"

# After its prompt BusyBox asks where the cursor is, and sleeps 20 ms at Enter unless it was told.
# The first column makes it move nothing, and Ctrl-U erases what a damaged report leaves behind.
CURSOR_QUERY = b"\x1b[6n"
CURSOR_REPORT = "\x1b[1;1R\x15"


def framed(text: str) -> str:
    """What prints a frame. The unset variable keeps its echo from being one."""
    return f"@${{_z}}:{text}:${{_z}}@"


def checked(frame: str) -> str | None:
    """A frame's content, unless it was damaged."""
    content, _, check = frame.partition("%")
    digest = hashlib.md5(f"{content}\n".encode(), usedforsecurity=False).hexdigest()
    return content if content and check in (content, digest) else None


@dataclass(frozen=True)
class Greeting:
    is_shell: bool  # or else U-Boot
    last_number: int | None  # of the messages obeyed; None where the helper is not defined


def hello(token: str) -> str:
    """A line that is harmless, and answered, in a shell and at U-Boot alike."""
    content = f"{token},${{PPID}},${{_fh1}}"
    return f' echo "{framed(f"{content}%{content}")}"\r'


def greeting(frame: str, token: str) -> Greeting | None:
    found = re.fullmatch(rf"{token},(\d*),(\d*)", checked(frame) or "")
    return Greeting(bool(found[1]), int(found[2]) if found[2] else None) if found else None


def installation() -> tuple[list[tuple[str, str]], str]:
    """Lines that store the helper in pieces, each with the frame due, and one that defines it."""
    source = resources.files(__package__).joinpath("helper.sh").read_text("ascii")
    lines = [line.strip() for line in source.splitlines() if not line.startswith("#")]
    script = "".join(line if line.endswith(";") else f"{line} " for line in lines if line).strip()
    for name, value in (
        ("PAGE_WORDS", PAGE_WORDS),
        ("MAX_OUTPUT_BYTES", MAX_OUTPUT_BYTES),
        ("TAG", f"_fh{secrets.token_hex(6)}"),
    ):
        script = script.replace(f"@{name}@", str(value))
    starts = range(0, len(script), _SCRIPT_PIECE_LENGTH)
    # With its letter doubled, a damaged name is not that of another piece.
    pieces = {
        f"_f{2 * letter}": script[start : start + _SCRIPT_PIECE_LENGTH]
        for letter, start in zip(string.ascii_lowercase, starts, strict=False)
    }
    stores = [
        (f' {name}=\'{piece}\';printf "%s\\n" "{framed(f"${name}")}"\r', piece)
        for name, piece in pieces.items()
    ]
    whole = "".join(f"${name}" for name in pieces)
    define = f' _fh_j={whole};[ ${{#_fh_j}} = {len(script)} ]&&eval "$_fh_j"'
    return stores, f"{define};unset {' '.join(pieces)}\r"


def _message(number: int, text: str) -> str:
    return f" _fh '{number},{text}' '{number},{text}'\r"


def command_lines(command: str, first_number: int) -> list[str]:
    """The last one runs the command. They are numbered one after the other."""
    text = "".join(chr(byte) if byte in _PLAIN else f"\\{byte:03o}" for byte in command.encode())
    pieces = [text[at : at + _PIECE_LENGTH] for at in range(0, len(text), _PIECE_LENGTH)]
    verbs = ["s", *"a" * (len(pieces) - 1)]
    verbs[-1] = verbs[-1].upper()
    return [
        _message(first_number + index, verb + piece)
        for index, (verb, piece) in enumerate(zip(verbs, pieces, strict=True))
    ]


def page_request(number: int, start: int, words: int) -> str:
    return _message(number, f"p{start} {words}")


@dataclass(frozen=True)
class Page:
    number: int  # of the message that ran the command
    status: int | None  # None if the shell could not run it to its end
    keeps_nul: bool
    total_words: int
    start: int
    words: list[str]


def page(frame: str) -> Page | None:
    if not (found := _PAGE.fullmatch(checked(frame) or "")):
        return None
    number, status, separator, total, start, words = found.groups()
    return Page(
        int(number),
        int(status) if status else None,
        separator == "00",
        int(total),
        int(start),
        words.split(",")[1:],
    )


def decoded(words: list[str]) -> bytes:
    """Raises ValueError if they are neither base64 nor, after a dot, hex."""
    if words and words[0].startswith("."):
        return bytes.fromhex("".join(words).replace(".", ""))
    return base64.b64decode("".join(words), validate=True)
