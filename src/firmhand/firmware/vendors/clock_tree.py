"""The frequencies that follow from a chip's registers."""

from dataclasses import dataclass, replace
from fractions import Fraction

from firmhand.firmware.vendors.family import Family
from firmhand.firmware.vendors.registers import Registers
from firmhand.firmware.vendors.schema import Scaling, Term


@dataclass(frozen=True)
class Frequency:
    value: Fraction
    is_relative: bool  # a multiple of a crystal whose frequency is not known
    route: tuple[str, ...]  # the clocks that it passes, from the oscillator on
    settings: tuple[str, ...] = ()  # references to the fields that decide it

    @property
    def hz(self) -> float | None:
        return None if self.is_relative else float(self.value)

    def __str__(self) -> str:
        return f"{float(self.value):.6g} x the crystal" if self.hz is None else hertz(self.hz)


def hertz(hz: float) -> str:
    return f"{hz / 1e6:.6g} MHz" if hz >= 1e6 else f"{hz / 1e3:.6g} kHz"


class ClockTree:
    def __init__(self, family: Family, registers: Registers, crystal_hz: int | None) -> None:
        self._family = family
        self._registers = registers
        self._crystal_hz = crystal_hz

    def frequency(self, name: str) -> Frequency | None:
        """None where a register is unknown, or holds a reserved value."""
        clock = self._family.clocks.get(name)
        if clock is None:
            return None
        if clock.is_crystal:
            return Frequency(Fraction(self._crystal_hz or 1), not self._crystal_hz, (name,))
        if clock.hz:
            return self.scaled(Frequency(Fraction(clock.hz), False, (name,)), clock)
        choice = self._registers.get(clock.select) if clock.select else 0
        if choice is None or choice >= len(clock.sources):
            return None
        if (source := self.frequency(clock.sources[choice])) is None:
            return None
        settings = (*source.settings, *([clock.select] if clock.select else []))
        return self.scaled(replace(source, route=(*source.route, name), settings=settings), clock)

    def scaled(self, frequency: Frequency, scaling: Scaling, prefix: str = "") -> Frequency | None:
        """`prefix` completes the references."""
        times, over = self._sum(scaling.times, prefix), self._sum(scaling.over, prefix)
        if not times or not over:
            return None
        fields = [prefix + t.field for t in scaling.times + scaling.over if isinstance(t, Term)]
        value = frequency.value * times / over
        return replace(frequency, value=value, settings=(*frequency.settings, *fields))

    def _sum(self, terms: tuple[Term | int, ...], prefix: str) -> int | None:
        values = [term if isinstance(term, int) else self._value(term, prefix) for term in terms]
        return None if None in values else sum(filter(None, values))

    def _value(self, term: Term, prefix: str) -> int | None:
        raw = self._registers.get(prefix + term.field)
        if raw is None:
            return None
        if term.values is None:
            return (raw + term.plus) * term.scale
        return term.values[raw] if raw < len(term.values) else None
