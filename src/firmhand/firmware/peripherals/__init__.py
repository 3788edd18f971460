"""What a chip's registers hold, and which of them may be looked at."""

from firmhand.firmware.peripherals.access import Peripherals

__all__ = ["Peripherals"]
