"""The one reader of zips. Nothing is unpacked to disk, and a zip within a zip is only bytes."""

import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

from firmhand.model.bounds import Unusable, byte_size

MAX_DIRECTORY_BYTES = 16 << 20  # about 150,000 members
_PIECE_BYTES = 1 << 20
_BOUNDED_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)  # zipfile caps no other's output
# RuntimeError is for a password, and ValueError and OverflowError for an impossible offset.
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError, OverflowError)


class Archive:
    """`stream` stays the caller's to close. A member never gives more than its stated size."""

    def __init__(self, stream: IO[bytes]) -> None:
        with _explained():
            self._zip = zipfile.ZipFile(_SmallReads(stream))
        self.sizes = {member.filename: member.file_size for member in self._zip.infolist()}

    def read(self, name: str, limit: int) -> bytes:
        if self.sizes[name] > limit:
            raise Unusable(f"holds {name}, which is larger than the limit of {byte_size(limit)}")
        return b"".join(self.pieces(name))

    def pieces(self, name: str) -> Iterator[bytes]:
        """The caller bounds `sizes[name]`. Asked for all at once, zipfile would inflate 1 GiB."""
        if self._zip.getinfo(name).compress_type not in _BOUNDED_METHODS:
            raise Unusable("is compressed with a method other than deflate")
        with _explained(), self._zip.open(name) as member:
            while piece := member.read(_PIECE_BYTES):
                yield piece


class _SmallReads:
    """zipfile reads the list of members in one piece, of whatever size the zip states."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream = stream

    def read(self, size: int = -1) -> bytes:
        if size > MAX_DIRECTORY_BYTES:
            limit = byte_size(MAX_DIRECTORY_BYTES)
            raise Unusable(f"is a zip whose list of members is larger than the limit of {limit}")
        return self._stream.read(size)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        raise Unusable(f"is damaged or cut short, or is no zip ({error})") from None
