"""The record of what a debugger did."""

from collections import deque
from typing import Literal, NamedTuple

from firmhand.sim.trigger import Trigger

MAX_ACTIONS = 200_000

Kind = Literal[
    "read",
    "write",
    "write_register",
    "halt",
    "resume",
    "step",
    "system_reset",
    "core_reset",
    "pin_reset",
    "power_up",
    "power_down",
    "clock",
]


class Action(NamedTuple):
    kind: Kind
    address: int | None = None
    """On the bus, or for `write_register` the selector."""
    size: int | None = None
    value: int | None = None
    """What was written, or for `clock` the frequency in Hz."""


class Activity:
    def __init__(self) -> None:
        self.packets = 0
        self.actions: deque[Action] = deque(maxlen=MAX_ACTIONS)
        self.dropped = 0
        self.trigger = Trigger()

    def record(self, action: Action) -> None:
        if action.kind == "write":
            self.trigger.note_write(action.address)
        self.dropped += len(self.actions) == MAX_ACTIONS
        self.actions.append(action)

    def clear(self) -> None:
        self.actions.clear()
        self.dropped = 0
