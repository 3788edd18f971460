"""What every reader of captures refuses, and how it says so."""

from firmhand.model.errors import FirmhandError

MAX_LOGIC_BYTES = 4 << 30
MAX_TEXT_BYTES = 1 << 30
MAX_EDGES = 200_000_000
MAX_ANALOG_SAMPLES = 200_000_000
MAX_CHANNELS = 4096
MAX_SETTINGS_BYTES = 32 << 20
MAX_VCD_HEADER_WORDS = 2_000_000
MAX_TICKS = 1 << 62


class Malformed(Exception):
    """Carries a clause that follows the file's name."""


def check_size(found: float, limit: int, what: str) -> None:
    if found > limit:
        raise FirmhandError(
            "capture_too_large",
            f"The capture has more than {limit:,} {what}.",
            "Save a shorter stretch of it, or fewer channels.",
        )
