"""Change a file of the user's so that all the rest of it stays as it was saved."""

import contextlib
import difflib
import errno
import os
import re
import stat
import statistics
from pathlib import Path

from firmhand.config.paths import write_atomically
from firmhand.config.reading import invalid, read_bytes
from firmhand.model.decoding import DOS_END, LINE_END, encoding_of, plain_lines
from firmhand.model.toml_text import KEEP_BYTES, KEPT_BYTE

_LINE = re.compile(rf"[^\r\n]*(?:{LINE_END.pattern})|[^\r\n]+")


def read_lines(path: Path) -> str:
    """Of a client's file, with plain line ends. The clients read nothing but UTF-8."""
    try:
        return plain_lines(read_bytes(path).decode())
    except UnicodeDecodeError:
        raise invalid(path, "It is not UTF-8 text; save it with that encoding.") from None


def as_saved(path: Path, text: str) -> bytes:
    """In the file's encoding. Its lines keep their endings, and new ones get the usual."""
    content = read_bytes(path)
    whole = content.decode(encoding := encoding_of(content), KEEP_BYTES)
    mark, end = "\ufeff" * whole.startswith("\ufeff"), DOS_END * whole.endswith(DOS_END)
    before = whole.removeprefix(mark).removesuffix(end)
    usual = statistics.mode(LINE_END.findall(before) or ["\n"])
    old, new = _LINE.findall(before), _LINE.findall(text)
    if KEPT_BYTE.search(before) and not all(each.isascii() for each in set(text) - set(before)):
        raise invalid(path, "Its comments are in a code page; save it as UTF-8 to add this text.")
    lines = [line.replace("\n", usual) for line in new]
    plain = [plain_lines(line) for line in old]
    for was, now, length in difflib.SequenceMatcher(None, plain, new).get_matching_blocks():
        lines[now : now + length] = old[was : was + length]
    return "".join([mark, *lines, end]).encode(encoding, KEEP_BYTES)


def replace_content(path: Path, content: bytes) -> None:
    """A link stays a link, and the permissions stay."""
    if path.exists() and not os.access(path, os.W_OK):
        raise PermissionError(errno.EACCES, "it is read-only", str(path))
    had_mode = stat.S_IMODE(path.stat().st_mode) if path.exists() else None
    write_atomically(path.resolve(), content, had_mode or 0o666)
    if had_mode:
        with contextlib.suppress(OSError):  # as on FAT or a share, which have no modes
            path.chmod(had_mode)  # the umask has taken bits off, such as a team's right to write
