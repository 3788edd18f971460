"""The parts of a family's file. A `Reference` in a `Kind` leaves out the peripheral's name."""

from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict

Reference = str
_Item = TypeVar("_Item")


def _unrolled(entries: list[dict[str, Any]]) -> list[dict[str, Any]]:
    return [
        {key: _filled(value, str(item)) for key, value in entry.items() if key != "each"}
        for entry in entries
        for item in entry.get("each", [""])
    ]


def _filled(value: object, item: str) -> object:
    if isinstance(value, list):
        return [_filled(part, item) for part in value]
    return value.replace("{}", item) if isinstance(value, str) else value


# An entry with `each = [...]` stands for one copy for every item, which replaces "{}" in it.
Repeated = Annotated[tuple[_Item, ...], BeforeValidator(_unrolled)]


class Part(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)


class Term(Part):
    """A field's value plus `plus`, times `scale`; or what `values` has at that index."""

    field: Reference
    values: tuple[int, ...] | None = None
    plus: int = 0
    scale: int = 1


class Scaling(Part):
    """Each of the two is a sum."""

    times: tuple[Term | int, ...] = (1,)
    over: tuple[Term | int, ...] = (1,)


class Clock(Scaling):
    """A node of the clock tree. With no origin, or a source of "", its frequency is not known."""

    hz: int | None = None
    is_crystal: bool = False
    sources: tuple[str, ...] = ()
    select: Reference | None = None
    is_shown: bool = False
    feeds_timers: bool = False  # those on the bus whose clock is its source


class Oscillator(Part):
    on: Reference
    ready: Reference
    startup_s: float = 0.05
    clock: str | None = None  # its node, for a PLL, whose source may be what is wrong
    bypass: Reference | None = None
    next_step: str


class Switch(Part):
    wanted: Reference
    actual: Reference
    sources: tuple[str, ...]
    when: Reference | None = None
    settle_s: float = 0.05


class WaitStates(Part):
    field: Reference
    up_to_mhz: tuple[int, ...]  # for 0, 1, 2... of them, at the most favourable supply voltage


class ResetFlag(Part):
    field: Reference
    name: str
    is_watchdog: bool = False


class Watchdog(Part):
    name: str
    expiry: str  # the clock that ticks once for each timeout
    feed: Reference


class Bus(Part):
    enable: Reference
    reset: Reference | None = None
    clock: str | None = None


class Condition(Part):
    """It holds if any of `when` is set, or there are none; and none of `unless` is."""

    when: tuple[Reference, ...] = ()
    unless: tuple[Reference, ...] = ()


class Enable(Condition):
    """A peripheral needs one of `fields` set."""

    fields: tuple[Reference, ...]
    if_written: Reference | None = None  # only if the code stores to this register


class Source(Part):
    """A cause of an interrupt."""

    enable: Reference
    flag: Reference
    line: str = ""  # a key of the instance's `irqs`


class Direction(Part):
    """A UART's transmitter or receiver."""

    data: Reference
    demand: tuple[Reference, ...] = ()  # any of these shows that the firmware relies on it


class Signal(Condition):
    name: str
    role: str = "output"  # a key of `Ports.modes_of_role`
    is_optional: bool = False  # correct firmware often leaves it without a pin
    disconnected: Reference | None = None  # where the peripheral itself chooses the pin


class Baud(Scaling):
    when: Reference | None = None


class Uart(Part):
    baud: tuple[Baud, ...]  # the first that applies
    overrun: Reference
    directions: dict[str, Direction]  # by the name of the signal: TX and RX


class Pwm(Condition):
    name: str
    mode: Reference
    compare: Reference
    inverted: Reference


class Timer(Condition):
    """The condition is that it counts its own clock."""

    prescaler: Reference
    top: Reference
    centred: Reference | None = None
    outputs: Repeated[Pwm] = ()


class Kind(Part):
    words: tuple[str, ...] = ()  # by which users ask for it
    configured: tuple[Reference, ...] = ()  # each is zero until the firmware sets it up
    enables: tuple[Enable, ...] = ()
    sources: Repeated[Source] = ()
    signals: Repeated[Signal] = ()
    uart: Uart | None = None
    timer: Timer | None = None
    may_be_console: bool = False  # without being a UART
    is_often_polled: bool = False  # drivers enable its interrupts whether or not they are wanted


class Instance(Part):
    kind: str
    gate: tuple[str, int] | None = None  # a bus and a bit
    gate_name: str | None = None  # where the manual's name for the bit is not the peripheral's
    clock: str | None = None  # where it is not that of its bus
    irq: int | None = None
    irqs: dict[str, int] = {}
    remap: Reference | None = None
    # For each signal: its pin for each value of `remap`, or else every choice, as in "PA9:7".
    pins: dict[str, str] = {}


class PinField(Part):
    """The same few bits for each pin of a port, running on from one register into the next."""

    registers: tuple[str, ...]
    width: int


class Ports(Part):
    mode: PinField
    mode_names: tuple[str, ...]
    modes_of_role: dict[str, tuple[str, ...]]
    function: PinField
