"""Small versioned JSON files that firmhand keeps for itself."""

from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, ValidationError

from firmhand.config.paths import write_atomically
from firmhand.model.errors import FirmhandError


class Record(BaseModel):
    format: Literal[1] = 1

    @classmethod
    def load(cls, path: Path) -> Self:
        try:
            return cls.model_validate_json(path.read_bytes())
        except FileNotFoundError:
            return cls()
        except ValidationError:
            raise FirmhandError(
                "bad_state_file",
                f"{path} is damaged, or was written by a newer firmhand.",
                "Upgrade firmhand, or ask the user to delete that file.",
            ) from None

    def save(self, path: Path) -> None:
        write_atomically(path, self.model_dump_json(indent=1).encode(), mode=0o600)
