"""Whether a peripheral's signal reaches a pin."""

import functools
import operator
from collections.abc import Iterator
from typing import NamedTuple

from firmhand.firmware.findings.peripheral.scope import Chip, Unit, doubted
from firmhand.firmware.findings.results import Finding, Likelihood, Outcome
from firmhand.firmware.vendors.registers import Registers, label
from firmhand.firmware.vendors.schema import PinField, Ports, Signal

_REGISTER_BITS = 32
_NO_PIN = "-"


class Pin(NamedTuple):
    port: str
    number: int
    function: int | None

    @classmethod
    def parse(cls, text: str) -> "Pin":
        name, _, function = text.partition(":")
        return cls(f"GPIO{name[1]}", int(name[2:]), int(function) if function else None)

    def __str__(self) -> str:
        return f"P{self.port[-1]}{self.number}"

    def bits(self, field: PinField, name: str) -> str:
        index, low = divmod(self.number * field.width, _REGISTER_BITS)
        register = f"{self.port}.{field.registers[index]}"
        return f"{register}.{name}{self.number}@{low + field.width - 1}:{low}"


def pin_outcomes(
    chip: Chip, unit: Unit, signal: Signal, *, is_needed: bool, is_named: bool
) -> Iterator[Outcome]:
    finding, doubt = None, None if is_needed else "the firmware may not need it"
    if signal.disconnected:
        finding = _disconnected(chip, unit, signal.name, unit.ref(signal.disconnected))
    elif chip.family.ports and signal.name in unit.instance.pins:
        route = _Route(chip, chip.family.ports, unit, signal)
        finding = route.finding()
        doubt = doubt or (route.doubt() if finding else None)
    if finding and doubt:
        yield from doubted(chip.exam, finding, doubt, is_named=is_named)
    elif finding:
        yield finding


def pins_reached(chip: Chip, unit: Unit, name: str) -> list[Pin]:
    """Those that are set up for one of its signals."""
    signal = next((each for each in unit.kind.signals if each.name == name), None)
    if not (signal and chip.family.ports and name in unit.instance.pins):
        return []
    return _Route(chip, chip.family.ports, unit, signal).fitting(chip.registers)


def _disconnected(chip: Chip, unit: Unit, signal: str, field: str) -> Finding | None:
    if not chip.registers.get(field):
        return None
    return Finding(
        "wrong_pin_mode",
        Likelihood.LIKELY,
        f"{signal} of {unit.name} is connected to no pin",
        (chip.registers.show(field),),
        f"Choose one in {field.rpartition('.')[0]}, while {unit.name} is disabled.",
    )


class _Route:
    def __init__(self, chip: Chip, ports: Ports, unit: Unit, signal: Signal) -> None:
        self._chip, self._ports, self._unit = chip, ports, unit
        self._title = f"{signal.name} of {unit.name}"
        self._accepted = ports.modes_of_role[signal.role]
        texts = unit.instance.pins[signal.name].split()
        self._every = self._parsed(texts)
        self._remap = unit.instance.remap
        choice = self._remap_value(self._remap) if self._remap else None
        self._pins = self._every if choice is None else self._parsed(texts[choice : choice + 1])
        self._readable = [pin for pin in self._pins if chip.is_clocked(chip.units[pin.port])]

    def fitting(self, registers: Registers) -> list[Pin]:
        return [pin for pin in self._readable if self._fits(registers, pin)]

    def finding(self) -> Finding | None:
        chip = self._chip
        if not self._pins or not chip.lasts(lambda registers: not self.fitting(registers)):
            return None
        choices = " or ".join(
            str(pin) if pin.function is None else f"{pin} (AF{pin.function})" for pin in self._pins
        )
        evidence = [*map(self._evidence, self._pins), *self._remap_evidence()]
        if not self._readable:
            return Finding(
                "port_clock_off",
                Likelihood.LIKELY,
                f"{self._title} needs {choices}, whose port has its clock off",
                tuple(dict.fromkeys(evidence)),
                "Switch the port's clock on before setting the pin up: earlier writes are lost.",
            )
        states = ", ".join(f"{pin} is {self._state(pin)}" for pin in self._readable)
        return Finding(
            "wrong_pin_mode",
            Likelihood.LIKELY,
            f"{self._title} reaches no pin: {states}",
            tuple(dict.fromkeys(evidence)),
            f"Make {choices} {self._accepted[0]}.",
        )

    def doubt(self) -> str | None:
        chip = self._chip
        gated = [chip.units[pin.port] for pin in self._pins if pin not in self._readable]
        if chip.code.graph.live and any(map(chip.code_may_clock, gated)):
            return "a pin keeps its mode when its port's clock is switched off again"
        if chip.exam.stop and chip.code.graph.live and any(map(self._code_may_fix, self._readable)):
            return "the core may have been halted before setting it"
        return None

    def _parsed(self, texts: list[str]) -> list[Pin]:
        pins = dict.fromkeys(Pin.parse(text) for text in texts if text != _NO_PIN)
        return [pin for pin in pins if pin.port in self._chip.units]

    def _remap_value(self, remap: str) -> int | None:
        """Without its clock the remap reads as zero, but stays as it was."""
        chip, owner = self._chip, self._chip.units.get(remap.partition(".")[0])
        if owner and not chip.is_clocked(owner):
            return None if chip.code.graph.live and chip.code_may_clock(owner) else 0
        return chip.registers.get(remap)

    def _mode(self, pin: Pin) -> str:
        return pin.bits(self._ports.mode, "MODE" if self._ports.mode.width == 2 else "CNF_MODE")

    def _function(self, pin: Pin) -> list[str]:
        return [] if pin.function is None else [pin.bits(self._ports.function, "AF")]

    def _fits(self, registers: Registers, pin: Pin) -> bool:
        """What cannot be read gets the benefit of the doubt."""
        mode = registers.get(self._mode(pin))
        if mode is not None and self._ports.mode_names[mode] not in self._accepted:
            return False
        return all(registers.get(each) in (None, pin.function) for each in self._function(pin))

    def _state(self, pin: Pin) -> str:
        registers = self._chip.registers
        mode = self._ports.mode_names[registers.get(self._mode(pin)) or 0]
        functions = self._function(pin) if mode in self._accepted else []
        return f"set to AF{registers.get(functions[0])}" if functions else mode

    def _evidence(self, pin: Pin) -> str:
        if pin in self._readable:
            return self._chip.registers.show(self._mode(pin), *self._function(pin))
        return self._chip.registers.show(*filter(None, [self._chip.family.gate(pin.port)]))

    def _remap_evidence(self) -> Iterator[str]:
        if self._remap:
            chip = self._chip
            yield chip.registers.show(self._remap)
            for pin in self._every:
                is_other = pin not in self._pins and chip.is_clocked(chip.units[pin.port])
                if is_other and self._fits(chip.registers, pin):
                    yield f"{pin} would do, but {label(self._remap)} does not select it"

    def _code_may_fix(self, pin: Pin) -> bool:
        """Whether the code can set a bit that every fitting mode has, and that this one lacks."""
        registers = self._chip.registers
        modes = [n for n, name in enumerate(self._ports.mode_names) if name in self._accepted]
        lacking = functools.reduce(operator.and_, modes) & ~(registers.get(self._mode(pin)) or 0)
        bits = registers.locate(self._mode(pin))
        mask = bits and lacking * (bits.mask & -bits.mask)
        return bool(bits and mask and self._chip.code.sets.get(bits.register.address, 0) & mask)
