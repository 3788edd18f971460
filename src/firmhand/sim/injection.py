"""Ways to make the hardware misbehave."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, PositiveInt

Count = NonNegativeInt | Literal["always"]


class Injections(BaseModel):
    """What is wrong at the moment. docs/simulator.md describes each."""

    model_config = ConfigDict(extra="forbid")

    delay_s: float = Field(default=0, ge=0, le=3600)
    hang: bool = False
    fault_replies: Count = 0
    wait_replies: Count = 0
    unplugged: bool = False
    unpowered: bool = False
    max_clock_hz: PositiveInt | None = None
    only_under_reset: bool = False
    locked: bool = False
    read_protected: bool = False
    bad_flash_address: NonNegativeInt | None = None
    dead_crystal: bool = False

    def update(self, changes: dict[str, object]) -> None:
        """All of the changes, or none when one is invalid."""
        for name, value in Injections.model_validate(self.model_dump() | changes):
            setattr(self, name, value)

    def spend(self, name: Literal["fault_replies", "wait_replies"]) -> bool:
        """Whether the next transfer gets this reply."""
        remaining = getattr(self, name)
        if remaining and remaining != "always":
            setattr(self, name, remaining - 1)
        return bool(remaining)
