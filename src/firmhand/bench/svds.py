"""A board's SVD: the file that `svd` names, or the one that the back end has for its chip."""

import functools
from collections.abc import Callable
from pathlib import Path

from firmhand.bench.discovery import catalogue
from firmhand.config.project import BoardConfig
from firmhand.formats.svd import Device, read_svd
from firmhand.model.probe import GENERIC_CHIP, Catalogue, ChipFiles

_KEPT_LOADED = 4


class Svds:
    def __init__(self, project: Path, config: Callable[[], BoardConfig]) -> None:
        self._project, self._config = project, config
        self._of_chip: dict[ChipFiles, Device | None] = {}
        self._last_backend: Catalogue | None = None

    def device(self, backend: Catalogue | None = None) -> Device | None:
        """Loads it on first use, and opens no probe. A `backend` at hand saves starting one."""
        config = self._config()
        if config.svd:
            return read_svd_file(self._project / config.svd)
        if not config.chip or config.chip.lower() == GENERIC_CHIP:
            return None
        files = config.chip_files(self._project)
        if backend and backend is not self._last_backend:
            self._last_backend = backend
            if files.pack:
                self._of_chip.pop(files, None)  # a new attach reads a changed pack
        if files not in self._of_chip:
            if backend:
                file = backend.find_svd(config.chip)
            else:
                with catalogue(files=files) as started:
                    file = started.find_svd(config.chip)
            self._of_chip[files] = _read_content(file.content, file.name) if file else None
        return self._of_chip[files]

    def look_again(self) -> None:
        """For a pack that has been installed since."""
        self._of_chip = {chip: device for chip, device in self._of_chip.items() if device}


def read_svd_file(path: Path) -> Device:
    if not path.is_file():
        return read_svd(path)  # which says what is wrong
    status = path.stat()
    return _read_file(path, (status.st_mtime_ns, status.st_size, status.st_ino))


@functools.lru_cache(_KEPT_LOADED)
def _read_file(path: Path, stamp: object) -> Device:
    return read_svd(path)


@functools.lru_cache(_KEPT_LOADED)
def _read_content(content: bytes, name: str) -> Device:
    return read_svd(content, name)
