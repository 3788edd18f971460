"""Oscillators that do not start, and frequencies that cannot be right."""

import re
from collections.abc import Iterator
from functools import partial

from firmhand.firmware.findings.exam import Exam
from firmhand.firmware.findings.peripheral.scope import Chip, chip_of, doubted
from firmhand.firmware.findings.results import Fact, Finding, Likelihood, NotChecked, Outcome
from firmhand.firmware.scb import word_or_none
from firmhand.firmware.thumb.call_graph import call_graph
from firmhand.firmware.vendors.clock_tree import ClockTree, Frequency, hertz
from firmhand.firmware.vendors.registers import Registers
from firmhand.firmware.vendors.schema import Oscillator, Switch

_TOLERANCE = 0.02
_PROMPT_S = 0.1  # what takes less has had its time when a halted core is looked at
_CORE_CLOCK_VARIABLE = "SystemCoreClock"
_KEEPS_VARIABLE = re.compile(r"SystemCoreClockUpdate|HAL_RCC_ClockConfig|LL_SetSystemCoreClock")
_STARTS_UP = re.compile(r"Reset_?Handler|SystemInit|SetSysClock|SystemClock_Config", re.IGNORECASE)
_CONSEQUENCES = ("stuck_polling", "clock_not_switched", "core_clock_mismatch", "wrong_baud")


def clocks(exam: Exam) -> Iterator[Outcome]:
    chip = chip_of(exam, "oscillators and clock frequencies")
    if isinstance(chip, NotChecked):
        yield chip
        return
    tree = ClockTree(chip.family, chip.registers, exam.crystal_hz)
    stalled: set[str] = set()
    for name, oscillator in chip.family.oscillators.items():
        if chip.lasts(partial(_is_stalled, oscillator), oscillator.startup_s):
            yield from _not_ready(chip, tree, name, stalled)
            stalled.add(name)
    for name, switch in chip.family.switches.items():
        yield from _not_switched(chip, name, switch)
    yield from _frequencies(chip, tree)
    yield from _limits(chip, tree)
    if core := tree.frequency(chip.family.core_clock):
        yield from _wait_states(chip, core)
        yield from _core_clock_variable(chip, core)
    yield from chip.unread()


def _is_stalled(oscillator: Oscillator, registers: Registers) -> bool:
    return bool(registers.get(oscillator.on)) and registers.get(oscillator.ready) == 0


def _after_waiting(exam: Exam, finding: Finding, needs_s: float) -> Iterator[Outcome]:
    if exam.stop and needs_s > _PROMPT_S:
        yield from doubted(exam, finding, f"it may need {needs_s:g} s, and was looked at only once")
    else:
        yield finding


def _not_ready(chip: Chip, tree: ClockTree, name: str, stalled: set[str]) -> Iterator[Outcome]:
    oscillator = chip.family.oscillators[name]
    output = tree.frequency(oscillator.clock) if oscillator.clock else None
    fields = filter(None, (oscillator.on, oscillator.ready, oscillator.bypass))
    summary, evidence = f"The {name} is on but not ready", [chip.registers.show(*fields)]
    if output and (source := chip.family.oscillators.get(output.route[0])):
        if output.route[0] in stalled:
            return
        if chip.registers.get(source.on) == 0:
            summary += f": its source, the {output.route[0]}, is off"
            evidence.append(chip.registers.show(*output.settings[:1], source.on))
    if oscillator.bypass and chip.registers.get(oscillator.bypass):
        summary += ": it is bypassed, so it waits for a ready-made clock and drives no crystal"
    finding = Finding(
        "oscillator_not_ready",
        Likelihood.LIKELY if chip.exam.stop else Likelihood.CERTAIN,
        summary,
        tuple(evidence),
        oscillator.next_step,
        _CONSEQUENCES,
    )
    yield from _after_waiting(chip.exam, finding, oscillator.startup_s)


def _not_switched(chip: Chip, name: str, switch: Switch) -> Iterator[Outcome]:
    def differs(registers: Registers) -> bool:
        if switch.when and not registers.get(switch.when):
            return False
        return len({registers.get(switch.wanted), registers.get(switch.actual)} - {None}) > 1

    if not chip.lasts(differs, switch.settle_s):
        return
    wanted, actual = (
        dict(enumerate(switch.sources)).get(chip.registers.get(field) or 0, "a reserved source")
        for field in (switch.wanted, switch.actual)
    )
    finding = Finding(
        "clock_not_switched",
        Likelihood.LIKELY,
        f"{name} was told to use {wanted}, but still runs from {actual}",
        (chip.registers.show(switch.wanted, switch.actual),),
        f"A switch waits for its source: start {wanted}, and check that it becomes ready.",
        tuple(code for code in _CONSEQUENCES if code != "clock_not_switched"),
    )
    yield from _after_waiting(chip.exam, finding, switch.settle_s)


def _frequencies(chip: Chip, tree: ClockTree) -> Iterator[Outcome]:
    core = tree.frequency(chip.family.core_clock)
    if core is None:
        yield NotChecked("clock frequencies", "the clock tree has a setting that is not known")
        return
    if core.hz is None:
        why = "they depend on the crystal; `configure` takes its frequency as crystal_hz"
        yield NotChecked("clock limits, flash wait states and baud rates", why)
    if chip.exam.is_asked_for:
        names = [name for name, clock in chip.family.clocks.items() if clock.is_shown]
        shown = [f"{name} {found}" for name in names if (found := tree.frequency(name))]
        origin = tree.frequency(core.route[0])
        start = f"{core.route[0]} at {origin}" if origin and origin.hz else core.route[0]
        through = " through the PLL" if "PLL" in core.route else ""
        yield Fact(f"Clocks, from {start}{through}: {', '.join(shown)}.")


def _limits(chip: Chip, tree: ClockTree) -> Iterator[Outcome]:
    for name, limit_mhz in chip.family.limits_mhz.items():
        found = tree.frequency(name)
        if found and found.hz and found.hz > limit_mhz * 1e6 * (1 + _TOLERANCE):
            yield Finding(
                "clock_too_fast",
                Likelihood.LIKELY,
                f"{name} runs at {found}, above this chip's limit of {limit_mhz} MHz",
                derivation(chip, found),
                "Lower the PLL's factor or divide the bus, and check the board's crystal_hz.",
            )


def _wait_states(chip: Chip, core: Frequency) -> Iterator[Outcome]:
    table = chip.family.wait_states
    if table is None or core.hz is None or (have := chip.registers.get(table.field)) is None:
        return
    too_few = sum(core.hz > mhz * 1e6 * (1 + _TOLERANCE) for mhz in table.up_to_mhz)
    if have < (needed := min(too_few, len(table.up_to_mhz) - 1)):
        yield Finding(
            "too_few_wait_states",
            Likelihood.LIKELY,
            f"Flash has too few wait states for {core}: {have}, where it needs {needed}",
            (chip.registers.show(table.field), *derivation(chip, core)),
            "Set them before raising the clock: without them the core fetches wrong instructions.",
        )


def _core_clock_variable(chip: Chip, core: Frequency) -> Iterator[Outcome]:
    exam = chip.exam
    symbols = exam.program.symbols_named(_CORE_CLOCK_VARIABLE)
    if not symbols or not (believed := word_or_none(exam.memory, symbols[-1].address)):
        return
    says = f"{_CORE_CLOCK_VARIABLE} says {hertz(believed)}"
    if core.hz is None:
        if exam.is_asked_for:
            crystal = hertz(believed / float(core.value))
            yield Fact(f"{says}, which is right if the crystal has {crystal}.")
        return

    def is_unchanged(registers: Registers) -> bool:
        now = ClockTree(chip.family, registers, exam.crystal_hz).frequency(chip.family.core_clock)
        return now == core and word_or_none(exam.memory, symbols[-1].address) == believed

    if abs(believed / core.hz - 1) <= _TOLERANCE or not chip.lasts(is_unchanged):
        return
    finding = Finding(
        "core_clock_mismatch",
        Likelihood.LIKELY,
        f"{says}, but the core runs at {core}",
        derivation(chip, core),
        "Delays and baud rates that use it are wrong by that ratio. Check HSE_VALUE against the "
        "crystal, and call SystemCoreClockUpdate() after changing the clock.",
        ("wrong_baud",),
    )
    graph = call_graph(exam.program)
    users = [s for s in graph.live if symbols[-1].address in graph.words_of(s)]
    keepers = [s for s in users if _KEEPS_VARIABLE.search(graph.symbols[s].name)]
    halted_in = exam.program.place(exam.pc_samples[0]).name if exam.stop and exam.pc_samples else ""
    if exam.stop and (keepers or _STARTS_UP.search(halted_in)):
        yield from doubted(exam, finding, "the core may have been halted before setting it")
    elif exam.is_asked_for or len(users) > len(keepers):
        yield finding


def derivation(chip: Chip, frequency: Frequency) -> tuple[str, ...]:
    source, crystal_hz = frequency.route[0], chip.exam.crystal_hz
    is_crystal = chip.family.clocks[source].is_crystal and crystal_hz
    origin = f"from {source}" + (f", with crystal_hz = {crystal_hz}" if is_crystal else "")
    return (f"{origin}: {chip.registers.show(*frequency.settings)}",)


CHECKS = (clocks,)
