"""A two-way stream of bytes, such as a console."""

from typing import Protocol

LOOPBACK = "127.0.0.1"


class Overrun(OSError):
    """Bytes were dropped at this point. The link is still there."""


class Stream(Protocol):
    def read(self) -> bytes:
        """What has arrived, or nothing after a short wait. Raises OSError once the link is gone."""
        ...

    def write(self, data: bytes) -> None: ...

    def close(self) -> None: ...
