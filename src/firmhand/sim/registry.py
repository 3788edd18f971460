"""Which simulators are running: each keeps an empty file, named for its probe's port."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

import platformdirs

from firmhand.sim.cable import Cable

_SUFFIX = ".v1"


def _folder() -> Path:
    home = os.environ.get("FIRMHAND_HOME") or platformdirs.user_state_dir("firmhand")
    return Path(home) / "simulators"


def _entry(port: int) -> Path:
    return _folder() / f"{port}{_SUFFIX}"


@contextlib.contextmanager
def registered(port: int) -> Iterator[None]:
    entry = _entry(port)
    entry.parent.mkdir(parents=True, exist_ok=True)
    entry.touch()
    try:
        yield
    finally:
        entry.unlink(missing_ok=True)


def is_plugged_in(port: int) -> bool:
    try:
        Cable.to_probe(port).close()
    except ConnectionRefusedError:
        # A simulator that was killed has left its file behind.
        with contextlib.suppress(OSError):
            _entry(port).unlink()
        return False
    except (OSError, OverflowError):
        return False
    return True


def plugged_in_ports() -> list[int]:
    names = (entry.stem for entry in _folder().glob(f"*{_SUFFIX}"))
    return sorted(int(name) for name in names if name.isdecimal() and is_plugged_in(int(name)))
