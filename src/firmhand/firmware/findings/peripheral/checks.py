"""Peripherals that cannot work as they are set up."""

from collections.abc import Iterator
from dataclasses import replace

from firmhand.firmware.findings.exam import Exam
from firmhand.firmware.findings.peripheral.pins import pin_outcomes
from firmhand.firmware.findings.peripheral.scope import Chip, Unit, chip_of, doubted
from firmhand.firmware.findings.peripheral.timer import timer_facts
from firmhand.firmware.findings.peripheral.uart import needs_signal, uart_outcomes
from firmhand.firmware.findings.results import Fact, Finding, Likelihood, NotChecked, Outcome
from firmhand.firmware.vendors.registers import Registers, label
from firmhand.firmware.vendors.schema import Enable
from firmhand.model.text import printable

_MAY_BE_MEANT = "the firmware may switch it on only when it needs it"


def peripherals(exam: Exam) -> Iterator[Outcome]:
    chip = chip_of(exam, "clock gates, enable bits, pins and baud rates")
    if isinstance(chip, NotChecked):
        yield chip
        return
    named = [unit for unit in chip.focused if len(chip.focused) == 1 or _is_in_use(chip, unit)]
    if exam.focus and not chip.focused:
        known = ", ".join(sorted(chip.units))
        yield NotChecked(printable(exam.focus), f"the peripherals that can be checked are {known}")
    elif exam.focus and not named:
        yield _none_in_use(chip)
    for unit in chip.units.values():
        if unit in named or _is_in_use(chip, unit):
            yield from _outcomes(chip, unit, is_named=unit in named)
    if not chip.code.is_complete:
        why = "its code is too large" if chip.code.graph.live else "there is no ELF with symbols"
        yield NotChecked("whether the firmware uses a peripheral that it never switches on", why)
    yield from chip.unread()


def _is_in_use(chip: Chip, unit: Unit) -> bool:
    if chip.is_clocked(unit) and unit.any_set(chip.registers, unit.kind.configured):
        return True
    return chip.code.uses(unit.span) or bool(_where_it_is_polled(chip, unit))


def _where_it_is_polled(chip: Chip, unit: Unit) -> str | None:
    samples = chip.exam.pc_samples
    for loop, address in sorted(chip.code.waits):
        if address in unit.span and 2 * sum(pc in loop for pc in samples) > len(samples):
            return f"the core is polling it in {chip.exam.program.place(loop.end - 1)}"
    return None


def _none_in_use(chip: Chip) -> Finding:
    gates = filter(None, (chip.family.gate(unit.name) for unit in chip.focused))
    is_clocked = any(map(chip.is_clocked, chip.focused))
    return Finding(
        "not_enabled" if is_clocked else "clock_off",
        Likelihood.POSSIBLE,
        f"None of {', '.join(unit.name for unit in chip.focused)} "
        + ("is set up" if is_clocked else "has its clock on"),
        (chip.registers.show(*gates) or "their registers are as after reset",),
        "Check that the code that sets it up is called, and that it switches the clock on first.",
    )


def _outcomes(chip: Chip, unit: Unit, *, is_named: bool) -> Iterator[Outcome]:
    if not chip.is_clocked(unit):
        yield from _clock_off(chip, unit, is_named)
        return
    reset_bit = chip.family.reset_bit(unit.name)
    if reset_bit and chip.lasts(lambda registers: registers.get(reset_bit)):
        yield Finding(
            "held_in_reset",
            Likelihood.LIKELY if chip.exam.stop else Likelihood.CERTAIN,
            f"{unit.name} is held in reset, so it ignores whatever is written to it",
            (chip.registers.show(reset_bit),),
            f"Clear {label(reset_bit)} before setting {unit.name} up.",
            ("stuck_polling", "wrong_pin_mode"),
        )
        return
    for enable in unit.kind.enables:
        if _is_missing(chip, unit, enable, chip.registers):
            yield from _not_enabled(chip, unit, enable, is_named)
            return
    for signal in unit.kind.signals:
        if unit.holds(chip.registers, signal):
            is_needed = not signal.is_optional and needs_signal(chip, unit, signal.name)
            if is_needed or not (unit.kind.uart and chip.code.shows_all_of(unit.span)):
                yield from pin_outcomes(chip, unit, signal, is_needed=is_needed, is_named=is_named)
    yield from uart_outcomes(chip, unit, is_named=is_named)
    if is_named:
        yield from timer_facts(chip, unit)
        gate = chip.family.gate(unit.name)
        fields = [unit.ref(field) for enable in unit.kind.enables for field in enable.fields]
        if shown := chip.registers.show(*dict.fromkeys(filter(None, (gate, *fields)))):
            yield Fact(f"{unit.name}: {shown}.")


def _clock_off(chip: Chip, unit: Unit, is_named: bool) -> Iterator[Outcome]:
    gate = chip.family.gate(unit.name)
    if gate is None or chip.registers.get(gate) is None:
        return
    reasons = list(filter(None, [_where_it_is_polled(chip, unit)]))
    if chip.code.uses(unit.span) and not chip.code_may_clock(unit):
        reasons.append(f"the code uses {unit.name}, and none was found that sets that bit")
    finding = Finding(
        "clock_off",
        Likelihood.CERTAIN if len(reasons) > 1 else Likelihood.LIKELY,
        f"The clock of {unit.name} is off, so it reads as zeros and ignores writes",
        (chip.registers.show(gate), *reasons),
        f"Set {label(gate)} before the first access to {unit.name}.",
        ("stuck_polling", "port_clock_off", "wrong_pin_mode"),
    )
    if not reasons and is_named and chip.code.is_complete and not _may_be_used(chip, unit):
        yield replace(
            finding,
            likelihood=Likelihood.POSSIBLE,
            summary=f"The clock of {unit.name} is off, and no code was found that uses it",
            next_step="Check that its set-up is called. If its pins are driven by hand, or by "
            "another peripheral, `capture` shows what they do.",
        )
    elif not reasons:
        yield from doubted(chip.exam, finding, _MAY_BE_MEANT, is_named=is_named)
    elif chip.lasts(lambda registers: registers.get(gate) == 0):
        yield finding


def _may_be_used(chip: Chip, unit: Unit) -> bool:
    return chip.code.uses(unit.span) or chip.code_may_clock(unit)


def _is_missing(chip: Chip, unit: Unit, enable: Enable, registers: Registers) -> bool:
    if not unit.all_clear(registers, enable.fields):
        return False
    if enable.if_written:
        return chip.code.is_complete and chip.code_may_set(unit.ref(enable.if_written))
    return unit.holds(registers, enable)


def _not_enabled(chip: Chip, unit: Unit, enable: Enable, is_named: bool) -> Iterator[Outcome]:
    fields = [unit.ref(field) for field in enable.fields]
    names = " or ".join(map(label, fields))
    reasons = list(filter(None, [_where_it_is_polled(chip, unit)]))
    if chip.code.shows_all_of(unit.span) and not any(map(chip.code_may_set, fields)):
        reasons.append(f"the code sets {unit.name} up, and none was found that sets {names}")
    finding = Finding(
        "not_enabled",
        Likelihood.CERTAIN if len(reasons) > 1 else Likelihood.LIKELY,
        f"{unit.name} is not enabled: {' and '.join(f'{label(each)} is 0' for each in fields)}",
        (chip.registers.show(*fields, *map(unit.ref, unit.kind.configured)), *reasons),
        f"Set {names}, after the clock of {unit.name} is on: earlier writes are lost.",
        ("stuck_polling",),
    )
    if not reasons:
        yield from doubted(chip.exam, finding, _MAY_BE_MEANT, is_named=is_named)
    elif chip.lasts(lambda registers: _is_missing(chip, unit, enable, registers)):
        yield finding


CHECKS = (peripherals,)
