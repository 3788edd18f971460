"""What a logic analyser can do, by the account of `sigrok-cli --show`."""

import math
import re
from collections.abc import Collection
from dataclasses import dataclass

from firmhand.drivers.instruments.sigrok.program import Ran, run_sigrok
from firmhand.model.deadline import Deadline
from firmhand.model.errors import FirmhandError
from firmhand.model.text import clipped, printable
from firmhand.model.units import parse_quantity

_SPEC = re.compile(r"[A-Za-z0-9][\w.-]*(?::\w+=[^=]+?)*")
_DEVICE = re.compile(r"^(?>\S.*? - )(.*?) ?with \d+ channels?: (.*)$", re.MULTILINE)
_RATE = r"(?<![\d.])\d{1,12}(?:\.\d{1,12})? [kMG]?Hz"
_OPENING_S = 30.0  # some devices are sent their firmware, and then appear anew on the bus
_FASTER_FROM_MEMORY = ("dreamsourcelab-dslogic",)  # it can stream, but only at its lower rates
_DIVIDES_ITS_CLOCK = ("beaglelogic",)  # its driver repeats any rate that it is told
_MASKS_BY_COUNT = ("demo",)  # with 3 channels on, it zeroes all but the first 3, whichever they are


@dataclass(frozen=True)
class Device:
    spec: str
    model: str
    inputs: dict[str, int]  # the logic channels, each with its bit in a sample
    rates_hz: tuple[int, ...]  # rising; the two ends where `any_rate`
    any_rate: bool
    triggers: str  # sigrok's letters
    streams: bool  # it sends samples as it takes them, for as long as it is asked to
    keeps_pre_trigger: bool
    max_samples: int | None

    def to_enable(self, used: Collection[str]) -> list[str]:
        """As few as will do, since many devices are faster with fewer."""
        takes_all = _driver(self.spec) in _MASKS_BY_COUNT
        return [name for name in self.inputs if takes_all or name in used]

    def rate_for(self, wanted_hz: float) -> int:
        """The lowest rate that is no lower, or else the highest."""
        highest = self.rates_hz[-1]
        if not self.any_rate:
            return next((rate for rate in self.rates_hz if rate >= wanted_hz), highest)
        rate = min(max(math.ceil(wanted_hz), self.rates_hz[0]), highest)
        if _driver(self.spec) in _DIVIDES_ITS_CLOCK:
            return highest // next(n for n in range(highest // rate, 0, -1) if not highest % n)
        return rate


def describe(spec: str, deadline: Deadline) -> Device:
    """Naming the driver keeps sigrok from trying all of them, on every port."""
    if not _SPEC.fullmatch(spec):
        raise FirmhandError(
            "bad_config",
            f'"{printable(clipped(spec, 80))}" does not name a sigrok driver.',
            'Write the `address` like "fx2lafw", "fx2lafw:conn=1.5" or "ols:conn=/dev/ttyACM0".',
        )
    ran = _ask(spec, ["--show"], deadline)
    if "Supported configuration options" not in ran.text:
        raise unavailable(spec, ran.errors)
    return parse_show(spec, ran.text)


def parse_show(spec: str, text: str) -> Device:
    text = text.replace("\r", "")
    found = _DEVICE.search(text)
    rates = re.search(rf"^ +samplerate(?: \(.*\)$| - .*:(?:\n +{_RATE}.*)+)", text, re.MULTILINE)
    stated = re.findall(_RATE, rates[0]) if rates else []
    if not (found and rates and stated and "Logic analyzer" in text):
        raise FirmhandError(
            "unsupported_instrument",
            f"sigrok's {printable(spec)} is not a logic analyser with a known sample rate.",
            'Oscilloscopes, meters and supplies take kind = "scpi".',
        )
    logic = re.search(r"^ +Logic: channels? (.*)$", text, re.MULTILINE)
    names = (logic[1] if logic else found[2]).split()
    listed = [max(round(parse_quantity(rate, "Hz")), 1) for rate in stated]
    any_rate = "in steps of" in rates[0]
    triggers = re.search(r"Supported triggers: (.*)", text)
    most = re.search(r"Maximum number of samples: (\d{1,20})", text)
    return Device(
        spec,
        model=printable(found[1]),
        inputs={name: bit for bit, name in enumerate(found[2].split()) if name in names},
        rates_hz=tuple(listed[:2] if any_rate else sorted(listed)),
        any_rate=any_rate,
        triggers="".join(triggers[1].split()) if triggers else "",
        streams="    continuous" in text and _driver(spec) not in _FASTER_FROM_MEMORY,
        keeps_pre_trigger="    captureratio" in text,
        max_samples=int(most[1]) if most else None,
    )


def true_rate(device: Device, rate_hz: int, deadline: Deadline) -> int:
    """A driver may round the rate that it is given, without a word."""
    ran = _ask(device.spec, ["--config", f"samplerate={rate_hz}", "--get", "samplerate"], deadline)
    if not ran.text.strip().isdecimal() or not int(ran.text):
        raise unavailable(device.spec, ran.errors)
    return int(ran.text)


def _driver(spec: str) -> str:
    return spec.partition(":")[0]


def _ask(spec: str, arguments: list[str], deadline: Deadline) -> Ran:
    try:
        return run_sigrok(["--driver", spec, *arguments], deadline.renewed(_OPENING_S))
    except FirmhandError as error:
        if error.code != "timeout":
            raise
        raise unavailable(spec, [f"no answer within {_OPENING_S:g} s"]) from None


def unavailable(spec: str, complaints: list[str]) -> FirmhandError:
    said = " | ".join(complaints[-3:]) or "nothing"
    next_step = (
        "Check its cable and its `address`, and close PulseView or whatever else has it open. "
        "A USB analyser also needs its firmware (sigrok-firmware-fx2lafw) and access to the device."
    )
    if re.search(r"Driver .* not found", said):
        next_step = "`sigrok-cli --list-supported` names the drivers; most cheap ones are fx2lafw."
    return FirmhandError(
        "instrument_unavailable",
        f'sigrok-cli cannot use {printable(spec)}, and says "{said}".',
        next_step,
    )
