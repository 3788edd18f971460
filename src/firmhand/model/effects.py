"""What a call can do, and the rights that a person can grant."""

from enum import StrEnum


class Effect(StrEnum):
    READ = "read"
    CONTROL = "control"
    WRITE = "write"
    FLASH = "flash"
    UNCHECKED = "unchecked"
    HOST = "host"


# Not an effect of its own: on a board that drives actuators, any effect but reading may need it.
ACTUATORS = "actuators"
RIGHTS = (
    Effect.WRITE.value,
    Effect.FLASH.value,
    Effect.UNCHECKED.value,
    Effect.HOST.value,
    ACTUATORS,
)
