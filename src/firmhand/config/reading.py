"""Read a file of settings, and say what is wrong with one."""

from pathlib import Path
from typing import Any

from firmhand.model.bounds import Unusable, read_bounded
from firmhand.model.errors import FirmhandError
from firmhand.model.toml_text import toml_document, toml_text

MAX_FILE_BYTES = 1 << 20


def read_bytes(path: Path) -> bytes:
    """A missing file says as much as an empty one."""
    if not path.exists():
        return b""
    try:
        return read_bounded(path, MAX_FILE_BYTES)
    except Unusable as problem:
        raise invalid(path, f"It {problem}.") from None


def read_text(path: Path) -> str:
    """Of a file of our own settings. One under a wrong name must not lose its denials unseen."""
    for name in () if path.exists() else (f"{path.name}.txt", path.name.capitalize()):
        if path.with_name(name).is_file():
            raise invalid(path, f"It was saved as {name}; rename it.")
    try:
        return toml_text(read_bytes(path))
    except ValueError as error:
        raise invalid(path, f"{error}.") from None


def parse_toml(text: str, path: Path) -> dict[str, Any]:
    try:
        return toml_document(text)
    except ValueError as error:
        raise invalid(path, f"{error}.") from None


def invalid(path: Path, problem: str) -> FirmhandError:
    return FirmhandError(
        "bad_config", f"{path.name}: {problem}", f"Correct {path}; the next call reads it again."
    )
