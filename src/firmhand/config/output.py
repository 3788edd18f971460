"""Files with the whole of what was too long to show. Only the latest are kept."""

import time
from pathlib import Path

from firmhand.config.paths import runtime_folder, write_atomically

_KEPT_FILES = 50


def keep_output(project: Path, name: str, suffix: str, data: bytes) -> Path:
    folder = runtime_folder(project) / "output"
    folder.mkdir(exist_ok=True)
    for old in sorted(folder.glob(f"*{suffix}"))[: 1 - _KEPT_FILES]:
        old.unlink(missing_ok=True)
    path = folder / f"{time.time_ns() // 1_000_000}-{name}{suffix}"
    write_atomically(path, data)
    return path
