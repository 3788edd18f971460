"""A core that waits for a variable, which only the handler of a stopped peripheral would set."""

from collections.abc import Iterator
from functools import partial

from firmhand.firmware import scb
from firmhand.firmware.findings.interrupt.state import SYSTICK, Nvic
from firmhand.firmware.findings.peripheral.code import BUILDS_ADDRESS
from firmhand.firmware.findings.peripheral.scope import Chip, Unit
from firmhand.firmware.findings.polling import polled_addresses
from firmhand.firmware.findings.results import Finding, Likelihood, Outcome
from firmhand.firmware.rtos import find_kernel
from firmhand.firmware.thumb.code import plain_word
from firmhand.firmware.vendors.registers import Registers, label
from firmhand.model.memory import is_device
from firmhand.model.text import printable


def awaited_handlers(chip: Chip, nvic: Nvic, enabled: frozenset[int]) -> Iterator[Outcome]:
    exam = chip.exam
    if find_kernel(exam.memory, exam.program):
        return  # another task may yet start it
    stopped = {
        scb.FIRST_INTERRUPT + unit.instance.irq: unit
        for unit in chip.units.values()
        if unit.instance.irq is not None
        and scb.FIRST_INTERRUPT + unit.instance.irq in enabled
        and chip.is_clocked(unit)
        and unit.any_set(chip.registers, unit.kind.configured)
        and _switches_off(unit, chip.registers)
    }
    awaited = polled_addresses(exam) if stopped else frozenset()
    if not awaited or any(map(is_device, awaited)):
        return
    handlers = {n: (nvic.scb.vector(exam.memory, n) or 0) & ~1 for n in {SYSTICK, *enabled}}
    for number, unit in stopped.items():
        others = {handler for n, handler in handlers.items() if n != number}
        is_alone = not awaited & _constants(chip, others) and not _may_start(chip, others, unit)
        is_awaited = awaited <= _constants(chip, {handlers[number]})
        if is_alone and is_awaited and chip.lasts(partial(_switches_off, unit)):
            yield _finding(chip, unit, handlers[number], awaited)


def _switches_off(unit: Unit, registers: Registers) -> list[str]:
    """The enable bits that it lacks."""
    return [
        unit.ref(field)
        for enable in unit.kind.enables
        if not enable.if_written and unit.holds(registers, enable)
        if unit.all_clear(registers, enable.fields)
        for field in enable.fields
    ]


def _constants(chip: Chip, handlers: set[int]) -> set[int]:
    graph = chip.code.graph
    return {word for start in graph.reached_from(handlers) for word in graph.words_of(start)}


def _may_start(chip: Chip, handlers: set[int], unit: Unit) -> bool:
    """Whether they could get at it, by its address or through a driver's handle."""
    graph, program = chip.code.graph, chip.exam.program
    if graph.reached_from(handlers) & graph.holding(BUILDS_ADDRESS):
        return True
    return any(
        word in unit.span
        or (program.symbol_at(word) and plain_word(chip.exam.memory, word & ~3) == unit.span.start)
        for word in _constants(chip, handlers)
    )


def _finding(chip: Chip, unit: Unit, handler: int, awaited: frozenset[int]) -> Finding:
    program, fields = chip.exam.program, _switches_off(unit, chip.registers)
    names = " and ".join(printable(program.symbol_and_offset(at) or "") for at in sorted(awaited))
    name = program.activations(handler)[-1].place.name
    return Finding(
        "not_enabled",
        Likelihood.LIKELY,
        f"{unit.name} is set up and never started, so {name} cannot set {names}, which the core "
        "is waiting for",
        (
            chip.registers.show(*fields, *map(unit.ref, unit.kind.configured)),
            f"no other enabled handler was found to use {names} or {unit.name}",
        ),
        f"Start it: set {' or '.join(map(label, fields))}, and the cause of its interrupt.",
        ("stuck_polling",),
    )
