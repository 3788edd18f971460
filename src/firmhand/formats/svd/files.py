"""Get at an SVD's XML, which may be packed."""

import io
import lzma
import zipfile
from pathlib import Path

from firmhand.formats.zip_reader import Archive
from firmhand.model.bounds import Unusable, check_bytes, read_bounded
from firmhand.model.errors import FirmhandError
from firmhand.model.text import printable
from firmhand.model.typing_slips import why_missing

MAX_SVD_BYTES = 128 << 20  # the largest in pyOCD's bundle has 24 MiB
_XZ_MAGIC, _ZIP_MAGIC = b"\xfd7zXZ\x00", b"PK\x03\x04"


def bad_svd(file_name: str, problem: object) -> FirmhandError:
    return FirmhandError(
        "bad_svd",
        printable(f"The SVD file {file_name} {problem}."),
        "Give `configure` the chip's CMSIS-SVD file as svd=PATH: plain, .xz or .zip.",
    )


def xml_of(source: bytes | Path) -> bytes:
    try:
        content = read_bounded(source, MAX_SVD_BYTES) if isinstance(source, Path) else source
        if content.startswith(_ZIP_MAGIC):
            archive = Archive(io.BytesIO(content))
            return archive.read(_only_svd(archive), MAX_SVD_BYTES)
        if content.startswith(_XZ_MAGIC):
            with lzma.open(io.BytesIO(content)) as unpacked:
                content = unpacked.read(MAX_SVD_BYTES + 1)
    except FileNotFoundError:
        why = why_missing(source) if isinstance(source, Path) else ""
        raise Unusable(f"does not exist. {why}".rstrip(". ")) from None
    except OSError as error:
        raise Unusable(f"cannot be read: {error.strerror or error}") from None
    except (lzma.LZMAError, EOFError) as error:
        raise Unusable(f"cannot be unpacked: {error}") from None
    check_bytes(len(content), MAX_SVD_BYTES)
    return content


def zipped(xml: bytes) -> bytes:
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("device.svd", xml)
    return packed.getvalue()


def _only_svd(archive: Archive) -> str:
    names = [name for name in archive.sizes if not name.startswith("__MACOSX/")]
    for suffix in (".svd", ".xml"):
        found = [name for name in names if name.lower().endswith(suffix)]
        if len(found) == 1:
            return found[0]
        if found:
            raise Unusable(f"holds {len(found)} SVD files; unpack the one for this chip")
    raise Unusable("holds no .svd file")
