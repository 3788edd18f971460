"""Get at an SVD's XML, which may be packed."""

import io
import lzma
import zipfile
import zlib
from pathlib import Path
from typing import IO

from firmhand.model.errors import FirmhandError
from firmhand.model.text import printable

MAX_SVD_BYTES = 128 << 20  # the largest in pyOCD's bundle has 24 MiB
_XZ_MAGIC, _ZIP_MAGIC = b"\xfd7zXZ\x00", b"PK\x03\x04"
# zipfile raises RuntimeError for a password, and for a method of compression that it lacks.
_DAMAGE = (lzma.LZMAError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError)


class BadSvd(Exception):
    """Completes the sentence "The SVD file NAME ..."."""

    def about(self, file_name: str) -> FirmhandError:
        return FirmhandError(
            "bad_svd",
            printable(f"The SVD file {file_name} {self}."),
            "Give `configure` the chip's CMSIS-SVD file as svd=PATH: plain, .xz or .zip.",
        )


def xml_of(source: bytes | Path) -> bytes:
    if isinstance(source, Path) and not source.is_file():
        raise BadSvd("is not a file" if source.exists() else "does not exist")
    try:
        with source.open("rb") if isinstance(source, Path) else io.BytesIO(source) as stream:
            magic = stream.read(len(_XZ_MAGIC))
            stream.seek(0)
            if magic.startswith(_ZIP_MAGIC):
                with zipfile.ZipFile(stream) as archive:
                    return _bounded(archive.open(_only_svd(archive)))
            return _bounded(lzma.open(stream) if magic == _XZ_MAGIC else stream)
    except OSError as error:
        raise BadSvd(f"cannot be read: {error.strerror or error}") from None
    except _DAMAGE as error:
        raise BadSvd(f"cannot be unpacked: {error}") from None


def zipped(xml: bytes) -> bytes:
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("device.svd", xml)
    return packed.getvalue()


def _bounded(stream: IO[bytes] | lzma.LZMAFile) -> bytes:
    with stream:
        content = stream.read(MAX_SVD_BYTES + 1)
    if len(content) > MAX_SVD_BYTES:
        raise BadSvd(f"is over the limit of {MAX_SVD_BYTES >> 20} MiB")
    return content


def _only_svd(archive: zipfile.ZipFile) -> str:
    names = [name for name in archive.namelist() if not name.startswith("__MACOSX/")]
    for suffix in (".svd", ".xml"):
        found = [name for name in names if name.lower().endswith(suffix)]
        if len(found) == 1:
            return found[0]
        if found:
            raise BadSvd(f"holds {len(found)} SVD files; unpack the one for this chip")
    raise BadSvd("holds no .svd file")
