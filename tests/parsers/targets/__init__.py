"""Every parser of ours, as a function from bytes. The tests and `tools.fuzz` share this table."""

from tests.parsers.targets import captures, devices, elves, files, streams, typed  # noqa: F401
from tests.parsers.targets.table import TARGETS

__all__ = ["TARGETS"]
