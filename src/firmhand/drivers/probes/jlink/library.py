"""Find and load SEGGER's library, which we may not ship."""

import os
import shutil
from pathlib import Path
from typing import Any

import pylink

from firmhand import system
from firmhand.model.errors import FirmhandError
from firmhand.model.text import printable
from firmhand.model.typing_slips import typed_path

# Not a setting of the project file: loading a library runs it, and projects get cloned.
VARIABLE = "FIRMHAND_JLINK_LIBRARY"
_NAMES = (
    f"{pylink.Library.get_appropriate_windows_sdk_name()}.dll",
    "libjlinkarm.dylib",
    "libjlinkarm.so",
    "libjlinkarm.so.*",
)


def load() -> Any:
    """The one that the user names, or else the installed one, or else that of J-Link Commander."""
    if named := os.environ.get(VARIABLE, "").strip():
        path = Path(typed_path(named))
        if found := path if path.is_file() else _within(path):
            return _loaded(found)
        raise _missing(f"{VARIABLE} is {printable(named)}, where there is no J-Link library.")
    if (installed := _loaded(None)).dll():
        return installed
    for name in ("JLinkExe", "JLink"):
        if (program := shutil.which(name)) and (found := _within(Path(program).resolve().parent)):
            return _loaded(found)
    raise _missing("SEGGER's J-Link library is not installed, or not in its usual place.")


def _within(folder: Path) -> Path | None:
    return next((path for name in _NAMES for path in sorted(folder.glob(name))), None)


def _loaded(path: Path | None) -> Any:
    try:
        # A copy would not find the files that lie beside it.
        library = pylink.Library(str(path) if path else None, use_tmpcpy=False)
    except OSError as error:
        raise _missing(
            f"SEGGER's J-Link library cannot be loaded ({printable(str(error))}). It must be for "
            "the same processor as Python."
        ) from None
    if path and not hasattr(library.dll(), "JLINKARM_OpenEx"):
        raise _missing(f"{printable(str(path))} is not SEGGER's J-Link library.")
    return library


def _missing(seen: str) -> FirmhandError:
    return FirmhandError(
        "no_jlink_library",
        seen,
        "Install the J-Link Software and Documentation Pack from segger.com, which puts "
        f"{system.jlink_library_place()}. If it is elsewhere, set {VARIABLE} to that file or "
        "folder and run `firmhand daemon stop`.",
    )
