"""What the checks that rest on vendor knowledge share: the chip, the focus, and second looks."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from firmhand.firmware.findings.exam import Exam
from firmhand.firmware.findings.peripheral.code import CodeUse, code_use
from firmhand.firmware.findings.results import Fact, Finding, Likelihood, NotChecked, Outcome
from firmhand.firmware.vendors import Family, family_of
from firmhand.firmware.vendors.family import family_names
from firmhand.firmware.vendors.registers import Registers
from firmhand.firmware.vendors.schema import Condition, Instance, Kind
from firmhand.model.memory import Span
from firmhand.model.text import printable

_LOOKS = 6
_WATCH_S = 0.25


@dataclass(frozen=True)
class Unit:
    """A peripheral that both the SVD and the family know."""

    name: str
    instance: Instance
    kind: Kind
    span: Span

    def ref(self, reference: str) -> str:
        return f"{self.name}.{reference}"

    def any_set(self, registers: Registers, references: tuple[str, ...]) -> bool:
        return any(registers.get(self.ref(each)) for each in references)

    def all_clear(self, registers: Registers, references: tuple[str, ...]) -> bool:
        """Unlike `not any_set`, this is false where one cannot be read."""
        return all(registers.get(self.ref(each)) == 0 for each in references)

    def holds(self, registers: Registers, condition: Condition) -> bool:
        is_wanted = not condition.when or self.any_set(registers, condition.when)
        return is_wanted and not self.any_set(registers, condition.unless)


class Chip:
    def __init__(self, exam: Exam, family: Family, registers: Registers) -> None:
        self.exam = exam
        self.family = family
        self.registers = registers

    @cached_property
    def units(self) -> dict[str, Unit]:
        units = {}
        for name, instance in sorted(self.family.instances.items()):
            found = self.registers.peripherals.device.peripheral(name)
            if found and found.registers:
                span = Span(found.base, found.registers[-1].span.end)
                units[name] = Unit(name, instance, self.family.kinds[instance.kind], span)
        return units

    @cached_property
    def focused(self) -> list[Unit]:
        """Of "USART1", "uart1" or "USART1.CR1", that one; of "uart", all of its kind."""
        text = re.sub(r"\..*|\s", "", self.exam.focus or "").upper()
        if text in self.units:
            return [self.units[text]]
        for unit in self.units.values():
            number = re.sub(r".*\D", "", unit.name)
            if number and text.lower() in (word + number for word in unit.kind.words):
                return [unit]
        words = (text.lower(), text.lower().removesuffix("s"))
        return [unit for unit in self.units.values() if set(words) & set(unit.kind.words)]

    @property
    def code(self) -> CodeUse:
        return code_use(self.exam.program)

    def is_clocked(self, unit: Unit) -> bool:
        gate = self.family.gate(unit.name)
        return gate is None or bool(self.registers.get(gate))

    def code_may_set(self, reference: str) -> bool:
        bits = self.registers.locate(reference)
        return bits is None or self.code.may_set(bits.register.address, bits.mask)

    def code_may_clock(self, unit: Unit) -> bool:
        gate = self.family.gate(unit.name)
        return gate is None or self.code_may_set(gate) or not self._code_explains_gates

    def lasts(self, is_so: Callable[[Registers], object], watch_s: float = _WATCH_S) -> bool:
        """Whether it is so at every look, of which a core that stands still allows only one."""
        if not is_so(self.registers):
            return False
        for _ in range(_LOOKS):
            if not self.exam.pause(watch_s / _LOOKS):
                break
            if not is_so(self.registers.again()):
                return False
        return True

    def unread(self) -> Iterator[NotChecked]:
        """What a check wanted and could not have."""
        by_reason: dict[str, list[str]] = {}
        for name, why in self.registers.unread.items():
            by_reason.setdefault(why, []).append(name)
        for why, names in by_reason.items():
            yield NotChecked(f"what depends on {', '.join(names)}", why)

    @cached_property
    def _code_explains_gates(self) -> bool:
        """Some libraries compute a gate's address, and a bootloader's code may be in no ELF."""
        gates = list(filter(None, map(self.family.gate, self.units)))
        for gate in gates:
            bits = self.registers.locate(gate)
            is_opened = bits and self.registers.get(gate) and not bits.of(bits.register.reset_value)
            if is_opened and not self.code_may_set(gate):
                return False
        return self.exam.stop is None or any(map(self.code_may_set, gates))


def chip_of(exam: Exam, what: str) -> Chip | NotChecked:
    if exam.peripherals is None:
        return NotChecked(what, "there is no SVD for this chip; `configure` takes one as svd=PATH")
    family = family_of(exam.chip, exam.peripherals.device)
    if family is None:
        known = ", ".join(family_names())
        return NotChecked(
            what, f"{printable(exam.chip)} gets only the generic checks; known: {known}"
        )
    registers = Registers(exam.peripherals)
    if family.never_zero and not (value := registers.get(family.never_zero)):
        asleep = "it reads as zero, as when the chip sleeps"
        why = registers.unread[family.never_zero] if value is None else asleep
        return NotChecked(what, f"{family.never_zero} cannot be used: {why}")
    return Chip(exam, family, registers)


def doubted(exam: Exam, finding: Finding, why: str, *, is_named: bool = False) -> Iterator[Outcome]:
    """For what correct firmware does too. Unless it is asked about, nothing is said."""
    if is_named:
        yield replace(finding, likelihood=Likelihood.POSSIBLE, evidence=(*finding.evidence, why))
    elif exam.is_asked_for:
        yield Fact(f"{finding.summary}; {why}.")
