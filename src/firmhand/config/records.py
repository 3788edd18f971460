"""Small versioned JSON files that firmhand keeps for itself."""

import contextlib
import json
import time
from pathlib import Path
from typing import ClassVar, Literal, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from firmhand.config.paths import write_atomically
from firmhand.model.errors import FirmhandError, file_error


class DamagedRecord(FirmhandError):
    """Unlike one of a newer format, it is of no use to any firmhand."""


class Record(BaseModel):
    model_config = ConfigDict(extra="forbid")
    REMEDY: ClassVar[str] = "Ask the user to delete that file."

    format: Literal[1] = 1

    @classmethod
    def load(cls, path: Path) -> Self:
        try:
            content = path.read_bytes()
        except FileNotFoundError:
            return cls()
        except OSError as error:
            raise file_error(error) from None
        with contextlib.suppress(ValidationError):
            record = cls.model_validate_json(content)
            if record.model_fields_set > {"format"}:  # or `{}` would pass for an empty record
                return record
        with contextlib.suppress(ValueError, KeyError, TypeError, RecursionError):
            if json.loads(content)["format"] > 1:
                raise FirmhandError(
                    "bad_state_file",
                    f"{path} was written by a newer firmhand.",
                    "Upgrade firmhand, or ask the user to delete that file.",
                )
        raise DamagedRecord("bad_state_file", f"{path} is damaged.", cls.REMEDY)

    @classmethod
    def load_or_empty(cls, path: Path) -> Self:
        """For a record whose loss allows nothing, and which the next `save` may replace."""
        try:
            return cls.load(path)
        except DamagedRecord:
            return cls()

    def save(self, path: Path) -> None:
        try:
            write_atomically(path, self.model_dump_json(indent=1).encode(), mode=0o600)
        except OSError as error:
            raise file_error(error) from None


def set_aside(path: Path) -> Path:
    return path.replace(path.with_name(f"{path.name}.unreadable-{time.strftime('%Y%m%d-%H%M%S')}"))
