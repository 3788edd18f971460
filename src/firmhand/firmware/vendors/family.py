"""A family's knowledge, and the files that it comes from."""

import re
import tomllib
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any, Literal

from pydantic import Field

from firmhand.firmware.peripherals import Peripherals
from firmhand.firmware.vendors import schema
from firmhand.firmware.vendors.registers import Registers, label
from firmhand.formats.svd import Device

_GENERIC_CHIP = "cortex_m"
Table = dict[str, Any]


@dataclass(frozen=True)
class ResetCause:
    name: str  # completes "reset by ..."
    is_watchdog: bool
    evidence: str


class Family(schema.Part):
    version: Literal[1]
    name: str
    chips: str  # a pattern for the start of their names
    never_zero: schema.Reference | None = None  # unless the chip sleeps, and all of it reads as 0
    reset_flags: tuple[schema.ResetFlag, ...]
    watchdog: schema.Watchdog | None = None
    oscillators: dict[str, schema.Oscillator]
    switches: dict[str, schema.Switch]
    clocks: dict[str, schema.Clock]
    core_clock: str
    limits_mhz: dict[str, int] = Field(default_factory=dict)
    wait_states: schema.WaitStates | None = None
    buses: dict[str, schema.Bus] = Field(default_factory=dict)
    ports: schema.Ports | None = None
    kinds: dict[str, schema.Kind]
    instances: dict[str, schema.Instance]

    def reset_causes(self, peripherals: Peripherals) -> list[ResetCause]:
        """The flags add up until the firmware clears them."""
        registers = Registers(peripherals)
        return [
            ResetCause(flag.name, flag.is_watchdog, f"{label(flag.field)} is set")
            for flag in self.reset_flags
            if registers.get(flag.field)
        ]

    def is_clocked(self, peripherals: Peripherals, name: str) -> bool | None:
        """None where no clock gate is known for it."""
        gate = self.gate(name.upper())
        value = Registers(peripherals).get(gate) if gate else None
        return None if value is None else bool(value)

    def gate(self, name: str) -> schema.Reference | None:
        return self._bus_bit(name, "EN")

    def reset_bit(self, name: str) -> schema.Reference | None:
        return self._bus_bit(name, "RST")

    def clock_of(self, name: str) -> str | None:
        instance = self.instances[name]
        return instance.clock or (self.buses[instance.gate[0]].clock if instance.gate else None)

    def timer_clock_of(self, name: str) -> str | None:
        bus = self.clock_of(name)
        feeding = (n for n, c in self.clocks.items() if c.feeds_timers and c.sources == (bus,))
        return next(feeding, None)

    def _bus_bit(self, name: str, suffix: Literal["EN", "RST"]) -> schema.Reference | None:
        instance = self.instances.get(name)
        if instance is None or instance.gate is None:
            return None
        bus, bit = self.buses[instance.gate[0]], instance.gate[1]
        register = bus.enable if suffix == "EN" else bus.reset
        return register and f"{register}.{instance.gate_name or name}{suffix}@{bit}"


def family_of(chip: str, device: Device) -> Family | None:
    """The SVD decides only for a chip without a name: clones use ST's files, not ST's limits."""
    return _family_named((device.name if chip.lower() == _GENERIC_CHIP else chip).lower())


def family_names() -> list[str]:
    return [table["name"] for table in _tables().values() if "chips" in table]


@cache
def _family_named(chip: str) -> Family | None:
    for table in _tables().values():
        if "chips" in table and re.match(table["chips"], chip):
            parts = [_tables()[name] for name in table.get("include", ())]
            variants = [each for each in table.get("variants", ()) if re.match(each["chips"], chip)]
            return Family.model_validate(_merged([*parts, table, *variants]))
    return None


@cache
def _tables() -> dict[str, Table]:
    paths = sorted((files(__package__) / "families").iterdir(), key=lambda path: path.name)
    return {
        path.name: tomllib.loads(path.read_text("utf-8"))
        for path in paths
        if path.name.endswith(".toml")
    }


def _merged(tables: list[Table]) -> Table:
    """A later table replaces whole entries of a section, such as one clock or one instance."""
    merged: Table = {}
    for table in tables:
        for key, value in table.items():
            if key not in ("include", "variants"):
                merged[key] = merged.get(key, {}) | value if isinstance(value, dict) else value
    return merged
