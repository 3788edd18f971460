"""Register numbers, from "DWARF for the Arm Architecture"."""

from firmhand.model.target import GENERAL_REGISTERS

_FIRST_SINGLE, _FIRST_DOUBLE = 64, 256


def register_names(number: int) -> tuple[str, ...]:
    """The 32-bit registers that a number stands for, low word first; none if Cortex-M lacks it."""
    if 0 <= number < len(GENERAL_REGISTERS):
        return (GENERAL_REGISTERS[number],)
    if 0 <= (single := number - _FIRST_SINGLE) < 32:
        return (f"s{single}",)
    if 0 <= (double := number - _FIRST_DOUBLE) < 16:
        return (f"s{2 * double}", f"s{2 * double + 1}")
    return ()
