"""What a timer's registers come to, in hertz and per cent. Only its owner knows what was meant."""

from collections.abc import Iterator

from firmhand.firmware.findings.peripheral.pins import pins_reached
from firmhand.firmware.findings.peripheral.scope import Chip, Unit
from firmhand.firmware.findings.results import Fact
from firmhand.firmware.vendors.clock_tree import ClockTree, hertz
from firmhand.firmware.vendors.registers import label
from firmhand.firmware.vendors.schema import Pwm

_HIGH_BELOW_COMPARE, _LOW_BELOW_COMPARE = 6, 7


def timer_facts(chip: Chip, unit: Unit) -> Iterator[Fact]:
    timer, source = unit.kind.timer, chip.family.timer_clock_of(unit.name)
    if not (timer and source) or not unit.holds(chip.registers, timer):
        return
    clock = ClockTree(chip.family, chip.registers, chip.exam.crystal_hz).frequency(source)
    prescaler, top = (chip.registers.get(unit.ref(each)) for each in (timer.prescaler, timer.top))
    if clock is None or prescaler is None or not top:
        return
    is_centred = bool(timer.centred and chip.registers.get(unit.ref(timer.centred)))
    counts = top if is_centred else top + 1
    period = f"{2 * top} (2 x {timer.top})" if is_centred else f"{counts} ({timer.top} + 1)"
    rate = f" = {hertz(clock.hz / (prescaler + 1) / counts / (1 + is_centred))}" if clock.hz else ""
    outputs = filter(None, (_duty(chip, unit, pwm, counts) for pwm in timer.outputs))
    yield Fact(
        f"{unit.name} runs at {clock} (the clock of {source}) / {prescaler + 1} "
        f"({timer.prescaler} + 1) / {period}{rate}{''.join(outputs)}."
    )


def _duty(chip: Chip, unit: Unit, pwm: Pwm, counts: int) -> str | None:
    if not unit.holds(chip.registers, pwm):
        return None
    mode, compare, is_inverted = (
        chip.registers.get(unit.ref(each)) for each in (pwm.mode, pwm.compare, pwm.inverted)
    )
    if mode not in (_HIGH_BELOW_COMPARE, _LOW_BELOW_COMPARE) or compare is None:
        return None
    share = min(compare / counts, 1)
    reasons = [f"{pwm.compare} = {compare}"]
    if mode == _LOW_BELOW_COMPARE:
        share, reasons = 1 - share, [*reasons, "PWM mode 2"]
    if is_inverted:
        share, reasons = 1 - share, [*reasons, f"inverted by {label(pwm.inverted)}"]
    pins = "".join(f" on {pin}" for pin in pins_reached(chip, unit, pwm.name)[:1])
    return f"; {pwm.name}{pins} is high for {100 * share:.3g}% ({', '.join(reasons)})"
