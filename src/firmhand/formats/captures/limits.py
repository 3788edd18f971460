"""What every reader of captures refuses, and how it says so."""

from firmhand.formats.captures.capture import Capture
from firmhand.model.errors import FirmhandError

MAX_LOGIC_BYTES = 4 << 30
MAX_TEXT_BYTES = 1 << 30
MAX_EDGES = 200_000_000
MAX_ANALOG_SAMPLES = 200_000_000
MAX_CHANNELS = 4096
MAX_SETTINGS_BYTES = 32 << 20
MAX_VCD_HEADER_WORDS = 2_000_000
MAX_TICKS = 1 << 62
_FAR = 1e19  # beyond every real time, rate and count


class Malformed(Exception):
    """Carries a clause that follows the file's name."""


def check_scales(capture: Capture) -> None:
    """Measurements divide by these and take their logarithms. NaN fails each comparison."""
    rate, trigger = capture.rate_hz, capture.trigger
    for is_sound, what in (
        (rate is None or 1 / _FAR <= rate <= _FAR, "a sample rate"),
        (abs(capture.start_s) <= _FAR, "a starting time"),
        (1 <= capture.step <= _FAR, "a step of time"),
        (trigger is None or abs(trigger) <= _FAR, "a trigger"),
        (all((abs(s.frequencies_hz) <= _FAR).all() for s in capture.spectra), "frequencies"),
    ):
        if not is_sound:
            raise Malformed(f"has {what} that no instrument could have")


def check_size(found: float, limit: int, what: str) -> None:
    if found > limit:
        raise FirmhandError(
            "capture_too_large",
            f"The capture has more than {limit:,} {what}.",
            "Save a shorter stretch of it, or fewer channels.",
        )
