"""Looks at the NVIC, after the Architecture Reference Manuals."""

from dataclasses import dataclass
from typing import Self

from firmhand.firmware import scb
from firmhand.firmware.findings.exam import Exam
from firmhand.model.target import Memory, read_word
from firmhand.model.text import printable

SYSTICK = 15
ICER, ICPR = 0xE000_E180, 0xE000_E280
_ICTR, _ISER, _ISPR, _IABR, _IPR = 0xE000_E004, 0xE000_E100, 0xE000_E200, 0xE000_E300, 0xE000_E400
_ICSR, _AIRCR, _SCR, _SHPR1 = 0xE000_ED04, 0xE000_ED0C, 0xE000_ED10, 0xE000_ED18
_ICSR_PENDING = {SYSTICK: 1 << 26, scb.PENDSV: 1 << 28}
_SCR_SEVONPEND = 1 << 4


@dataclass(frozen=True)
class Look:
    """Exception numbers. SysTick and PendSV count as enabled while they are pending."""

    enabled: frozenset[int]
    pending: frozenset[int]
    active: frozenset[int]

    @property
    def waiting(self) -> frozenset[int]:
        return self.enabled & self.pending

    def __and__(self, other: Self) -> "Look":
        """What was so both times."""
        return Look(
            self.enabled & other.enabled, self.pending & other.pending, self.active & other.active
        )


class Nvic:
    def __init__(self, exam: Exam) -> None:
        self._memory: Memory = exam.memory
        self.scb = scb.Scb.read(exam.memory)
        is_armv6m = self.scb.is_baseline and not self.scb.is_armv8m
        self._has_active_bits = not is_armv6m
        self._words = 1 if is_armv6m else ((scb.word_or_none(exam.memory, _ICTR) or 0) & 0xF) + 1
        self.wakes_on_pending = bool((scb.word_or_none(exam.memory, _SCR) or 0) & _SCR_SEVONPEND)

    def look(self) -> Look:
        icsr = read_word(self._memory, _ICSR)
        system = {number for number, bit in _ICSR_PENDING.items() if icsr & bit}
        active = self._members(_IABR) if self._has_active_bits else frozenset()
        return Look(
            self._members(_ISER) | system,
            self._members(_ISPR) | system,
            active | {icsr & scb.EXCEPTION_NUMBER} - {scb.THREAD_MODE},
        )

    def priority(self, number: int) -> int:
        is_interrupt = number >= scb.FIRST_INTERRUPT
        address = _IPR + number - scb.FIRST_INTERRUPT if is_interrupt else _SHPR1 + number - 4
        return read_word(self._memory, address & ~3) >> 8 * (address % 4) & 0xFF

    def preempts(self, number: int, priority: int) -> bool:
        group_mask = -(2 << (read_word(self._memory, _AIRCR) >> 8 & 0b111))
        return self.priority(number) & group_mask < priority & group_mask

    def _members(self, address: int) -> frozenset[int]:
        bits = int.from_bytes(self._memory.read(address, 4 * self._words), "little")
        return frozenset(scb.FIRST_INTERRUPT + n for n in range(bits.bit_length()) if bits >> n & 1)


def bit_of(bank: int, number: int) -> tuple[int, int]:
    """The address and the mask of an interrupt in one of the NVIC's banks."""
    word, bit = divmod(number - scb.FIRST_INTERRUPT, 32)
    return bank + 4 * word, 1 << bit


def name_of(exam: Exam, number: int) -> str:
    name = exam.peripherals and exam.peripherals.interrupt_name(number - scb.FIRST_INTERRUPT)
    return (
        f"{printable(name)} ({scb.exception_name(number)})" if name else scb.exception_name(number)
    )
