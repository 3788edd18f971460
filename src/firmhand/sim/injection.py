"""Ways to make the hardware misbehave."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, PositiveInt

Count = NonNegativeInt | Literal["always"]
Garbage = Literal["random", "short", "long", "echo", "stale", "ones", "zeros", "noise"]


class Injections(BaseModel):
    """What is wrong at the moment. docs/simulator.md describes each."""

    model_config = ConfigDict(extra="forbid")

    delay_s: float = Field(default=0, ge=0, le=3600)
    hang: bool = False
    fault_replies: Count = 0
    wait_replies: Count = 0
    garbage: Garbage | None = None
    garbage_replies: Count = "always"
    unplugged: bool = False
    unpowered: bool = False
    power_dip: bool = False
    watchdog_reset: bool = False
    deep_sleep: Literal["port", "bus"] | None = None
    max_clock_hz: PositiveInt | None = None
    only_under_reset: bool = False
    locked: bool = False
    read_protected: bool = False
    bad_flash_address: NonNegativeInt | None = None
    dead_crystal: bool = False

    def with_changes(self, changes: dict[str, object]) -> "Injections":
        return Injections.model_validate(self.model_dump() | changes)

    def update(self, changes: dict[str, object]) -> None:
        """All of the changes, or none when one is invalid."""
        for name, value in self.with_changes(changes):
            setattr(self, name, value)

    def spend(self, name: Literal["fault_replies", "wait_replies", "garbage_replies"]) -> bool:
        """Whether the next transfer or packet gets this reply."""
        remaining = getattr(self, name)
        if remaining and remaining != "always":
            setattr(self, name, remaining - 1)
        return bool(remaining)
