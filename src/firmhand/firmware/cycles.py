"""The cycle counter of the data watchpoint and trace unit."""

from firmhand.firmware.scb import Scb, word_or_none
from firmhand.model.target import Memory, read_word

DEMCR, DWT_CTRL, DWT_CYCCNT = 0xE000EDFC, 0xE0001000, 0xE0001004
TRCENA, CYCCNTENA, _NOCYCCNT = 1 << 24, 1 << 0, 1 << 25


def has_counter(memory: Memory) -> bool:
    control = word_or_none(memory, DWT_CTRL)
    return not (Scb.read(memory).is_baseline or control is None or control & _NOCYCCNT)


def is_counting(memory: Memory) -> bool:
    return bool(read_word(memory, DEMCR) & TRCENA and read_word(memory, DWT_CTRL) & CYCCNTENA)
