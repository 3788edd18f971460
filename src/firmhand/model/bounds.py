"""Reading what comes from outside without trusting its size. docs/limits.md has the figures."""

import stat
from pathlib import Path


class Unusable(Exception):
    """Carries a clause that follows the file's name, such as "is not a file"."""


def byte_size(number: int) -> str:
    for unit, shift in (("GiB", 30), ("MiB", 20), ("KiB", 10)):
        if number % (1 << shift) == 0:
            return f"{number >> shift} {unit}"
    return f"{number:,} bytes"


def check_bytes(found: int, limit: int) -> None:
    if found > limit:
        raise Unusable(f"is larger than the limit of {byte_size(limit)}")


def check_count(found: int, limit: int, what: str) -> None:
    if found > limit:
        raise Unusable(f"has more than {limit:,} {what}")


def read_bounded(path: Path, limit: int) -> bytes:
    """Raises OSError too. A FIFO or a device is never opened: that can block, or reset a board."""
    status = path.stat()
    if not stat.S_ISREG(status.st_mode):
        raise Unusable("is not a file")
    check_bytes(status.st_size, limit)
    with path.open("rb") as file:
        content = file.read(status.st_size + 1)
        if len(content) > status.st_size:  # it grows, or does not state its size
            content += file.read(limit + 1 - len(content))
    check_bytes(len(content), limit)
    return content
