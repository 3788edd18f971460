"""What is known of a chip without a probe."""

import contextlib
from collections.abc import Iterator

from firmhand.drivers.probes.isolated import PACK_TIMEOUT_S, IsolatedProbe
from firmhand.model.chips import ChipReport
from firmhand.model.memory import MemoryMap
from firmhand.model.probe import ChipFiles, ChipMatch


def memory_map(files: ChipFiles) -> MemoryMap:
    """Of `BoardConfig.chip_files`. It is empty for a chip with no exact match."""
    with _knowing(files) as backend:
        return backend.ask(MemoryMap, "memory_map", files.chip, timeout_s=PACK_TIMEOUT_S)


def examine(files: ChipFiles) -> tuple[ChipMatch, ChipReport | None]:
    """There is a report where a pack or flash algorithms define the chip."""
    with _knowing(files) as backend:
        report = backend.ask(ChipReport, "report_chip", files.chip, timeout_s=PACK_TIMEOUT_S)
        return backend.match_chip(files.chip), report


@contextlib.contextmanager
def _knowing(files: ChipFiles) -> Iterator[IsolatedProbe]:
    with contextlib.closing(IsolatedProbe("pyocd")) as backend:
        backend.define_chip(files)
        yield backend
