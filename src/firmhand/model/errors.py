"""The one kind of error that users see."""

import errno
from typing import Any, Self

NOTHING_CHANGED = "Nothing was changed."
OUTCOME_UNKNOWN = "Whether it took effect is unknown; it will not be repeated."
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class FirmhandError(Exception):
    """A stable code, what was seen, whether anything changed, and the next step.

    `seen`, `changed` and `next_step` are whole sentences.
    """

    def __init__(
        self,
        code: str,
        seen: str,
        next_step: str = "",
        *,
        changed: str = NOTHING_CHANGED,
        details: dict[str, Any] | None = None,
    ) -> None:
        super().__init__(seen)
        self.code = code
        self.seen = seen
        self.next_step = next_step
        self.changed = changed
        self.details = details or {}

    def __str__(self) -> str:
        return f"{self.code}: {self.seen} {self.changed}\n{self.next_step}".strip()

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self).__new__, (type(self),), self.__dict__

    def after(self, changed: str) -> Self:
        """The same error, met by an operation that had already changed something."""
        self.changed = changed
        return self

    def to_json(self) -> dict[str, Any]:
        return {
            "code": self.code,
            "seen": self.seen,
            "changed": self.changed,
            "next_step": self.next_step,
            "details": self.details,
        }

    def as_result(self) -> dict[str, Any]:
        """As `--json` shows it."""
        shown = {name: value for name, value in self.to_json().items() if name != "details"}
        return {"ok": False, "error": shown}

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Self:
        return cls(**fields)


class Unreadable(FirmhandError):
    """Memory that the target refuses, that a dump lacks, or that reading would disturb."""

    def __init__(self, address: int, why: str = "the bus answered with a fault") -> None:
        super().__init__(
            "unreadable_memory",
            f"0x{address:08x} cannot be read: {why}.",
            'Check the address against `status` with show="memory".',
        )
        self.address = address
        self.why = why


def disk_full(what: object) -> FirmhandError:
    return FirmhandError(
        "disk_full",
        f"There is no room on the disk for {what}.",
        "Free some space there, and call again.",
    )


def file_error(error: OSError) -> FirmhandError:
    if error.errno in _NO_ROOM:
        return disk_full(error.filename or "a file that firmhand was writing")
    return FirmhandError("file_error", f"{error}.", "Check the path and its permissions.")
