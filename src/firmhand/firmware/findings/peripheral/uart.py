"""A UART's real baud rate, and the input that it has lost."""

from collections.abc import Iterator

from firmhand.firmware.findings.clock import derivation
from firmhand.firmware.findings.peripheral.scope import Chip, Unit, doubted
from firmhand.firmware.findings.results import Fact, Finding, Likelihood, Outcome
from firmhand.firmware.vendors.clock_tree import ClockTree, Frequency, hertz
from firmhand.firmware.vendors.registers import Registers
from firmhand.firmware.vendors.schema import Uart

_TOLERANCE = 0.03
_STANDARD_RATES = (
    *(75 << n for n in range(10)),
    *(14_400 << n for n in range(9)),
    *(250_000 * n for n in range(1, 51)),
    *(50, 110, 56_000, 76_800, 128_000, 153_600, 256_000, 691_200, 1_382_400),
    # K-line, MIDI, the ESP8266's ROM, S.BUS, CRSF, and round figures.
    *(10_400, 31_250, 74_880, 100_000, 420_000, 20_000, 62_500, 125_000, 200_000, 400_000),
)


def uart_outcomes(chip: Chip, unit: Unit, *, is_named: bool) -> Iterator[Outcome]:
    if uart := unit.kind.uart:
        yield from _baud(chip, unit, uart, is_named)
        yield from _overrun(chip, unit, uart, is_named)


def needs_signal(chip: Chip, unit: Unit, signal: str) -> bool:
    """Drivers enable both directions of a UART, even where only one is wired."""
    if (uart := unit.kind.uart) is None:
        return True
    direction = uart.directions[signal]
    if unit.any_set(chip.registers, direction.demand):
        return True
    data = chip.registers.locate(unit.ref(direction.data))
    touched = chip.code.sets if signal == "TX" else chip.code.loads
    if data and data.register.address in touched:
        return True
    if signal != "TX" or chip.code.shows_all_of(unit.span):
        return False
    return _is_console(chip, unit) or not unit.any_set(chip.registers, uart.directions["RX"].demand)


def _is_console(chip: Chip, unit: Unit) -> bool:
    """Whether the board has a console, and nothing else on the chip could be at its end."""

    def is_rival(other: Unit) -> bool:
        kind = other.kind
        if other == unit or not (kind.uart or kind.may_be_console) or not chip.is_clocked(other):
            return False
        return not kind.configured or other.any_set(chip.registers, kind.configured)

    sends = all(unit.holds(chip.registers, each) for each in unit.kind.signals if each.name == "TX")
    return bool(chip.exam.baud) and sends and not any(map(is_rival, chip.units.values()))


def _rate(chip: Chip, unit: Unit, uart: Uart, registers: Registers) -> Frequency | None:
    tree = ClockTree(chip.family, registers, chip.exam.crystal_hz)
    clock = tree.frequency(chip.family.clock_of(unit.name) or "")
    formula = next(
        each for each in uart.baud if not each.when or registers.get(unit.ref(each.when))
    )
    return clock and tree.scaled(clock, formula, unit.ref(""))


def _baud(chip: Chip, unit: Unit, uart: Uart, is_named: bool) -> Iterator[Outcome]:
    exam, rate = chip.exam, _rate(chip, unit, uart, chip.registers)
    if rate is None:
        yield from _no_divisor(chip, unit, uart)
        return
    console_baud = exam.baud if _is_console(chip, unit) else None
    if rate.hz is None:
        if is_named or (exam.is_asked_for and not exam.focus):
            text = f"{unit.name} runs at the crystal's frequency / {float(1 / rate.value):.6g}"
            if console_baud:
                crystal = hertz(console_baud / float(rate.value))
                text += f", which is {console_baud} baud if that is {crystal}"
            yield Fact(f"{text}.")
        return
    hz, runs = rate.hz, f"{unit.name} runs at {rate.hz:.0f} baud"
    rates = [console_baud] if console_baud else filter(None, (exam.baud, *_STANDARD_RATES))
    nearest = min(rates, key=lambda each: abs(hz / each - 1))
    error = hz / nearest - 1
    if abs(error) <= _TOLERANCE:
        if is_named or (exam.is_asked_for and not exam.focus):
            yield Fact(f"{runs}, {abs(error):.1%} from {nearest}.")
    elif chip.lasts(lambda registers: _rate(chip, unit, uart, registers) == rate):
        wanted = "the console is set to" if console_baud else "the nearest standard rate is"
        yield Finding(
            "wrong_baud",
            Likelihood.LIKELY if console_baud else Likelihood.POSSIBLE,
            f"{runs}, but {wanted} {nearest}",
            derivation(chip, rate),
            "Compute the divisor from the clock that this UART really has, after the last change "
            "of clock; or, if the rate is meant, give it to `configure` as baud.",
        )


def _no_divisor(chip: Chip, unit: Unit, uart: Uart) -> Iterator[Outcome]:
    formula = uart.baud[-1]
    terms = [term for term in formula.times + formula.over if not isinstance(term, int)]
    fields = [unit.ref(term.field) for term in terms]
    if chip.lasts(lambda registers: all(registers.get(field) == 0 for field in fields)):
        finding = Finding(
            "wrong_baud",
            Likelihood.LIKELY,
            f"{unit.name} is enabled, but its baud rate is not set",
            (chip.registers.show(*fields),),
            f"Set it after the clock of {unit.name} is on: earlier writes are lost.",
        )
        if chip.exam.stop and any(map(chip.code_may_set, fields)):
            yield from doubted(
                chip.exam, finding, "the core may have been halted before setting it"
            )
        else:
            yield finding


def _overrun(chip: Chip, unit: Unit, uart: Uart, is_named: bool) -> Iterator[Outcome]:
    exam, flag = chip.exam, unit.ref(uart.overrun)
    if not chip.registers.get(flag):
        return
    finding = Finding(
        "uart_overrun",
        Likelihood.LIKELY,
        f"{unit.name} has overrun: input came before the last byte was read, and was lost",
        (chip.registers.show(flag),),
        "Read it sooner, by interrupt or DMA, and clear the flag: it can block reception.",
    )
    if exam.stop:
        yield from doubted(exam, finding, "halting the core causes that too", is_named=is_named)
    elif exam.is_asked_for or is_named or needs_signal(chip, unit, "RX"):
        yield finding
    else:
        yield Fact(f"{unit.name} has overrun, which is harmless if it is meant only to transmit.")
