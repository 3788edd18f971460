"""The reasons why an expression has no value."""

from collections.abc import Iterator
from contextlib import contextmanager

from firmhand.firmware.dwarf.cursor import DAMAGE
from firmhand.firmware.peripherals.guard import Refused
from firmhand.model.errors import FirmhandError, Unreadable

_LABELS = {
    "optimised_out": "optimised out",
    "not_stored": "not in its stack slot here",
    "no_debug_information": "no debug information",
}


def bad_expression(seen: str, next_step: str = "") -> FirmhandError:
    return FirmhandError("bad_expression", seen, next_step)


def optimised_out(why: str = "the compiler does not keep it here") -> FirmhandError:
    return FirmhandError("optimised_out", f"It is optimised out: {why}.")


def no_debug_information(seen: str, next_step: str = "") -> FirmhandError:
    return FirmhandError("no_debug_information", seen, next_step)


def label_of(error: FirmhandError) -> str | None:
    """A few words to stand in for a value that cannot be had. None for any other error."""
    if isinstance(error, Refused):
        return f"not read: {error.why}"
    if isinstance(error, Unreadable):
        return f"unreadable at 0x{error.address:08x}"
    return _LABELS.get(error.code)


@contextmanager
def decoding() -> Iterator[None]:
    try:
        yield
    except (*DAMAGE, RecursionError) as error:
        raise no_debug_information(
            "Its debug information is damaged, or in a form that firmhand does not read."
        ) from error
