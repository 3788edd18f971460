"""Resets that firmhand did not make, and what made them."""

import statistics
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from firmhand.firmware.findings.exam import Exam
from firmhand.firmware.findings.results import Fact, Finding, Likelihood, NotChecked, Outcome
from firmhand.firmware.thumb.constants import may_be_built, places_of_word
from firmhand.firmware.vendors import Family, family_of
from firmhand.firmware.vendors.clock_tree import ClockTree
from firmhand.firmware.vendors.registers import Registers
from firmhand.model.text import count

_CATCH_IT = (
    '`set_breakpoint` with on="fault" stops at a crash before the reset; otherwise `diagnose` with '
    "halt=true, while it runs, gives the call stack of whatever takes too long."
)
_KEEP_THE_FLAGS = (
    '`set_breakpoint` with on="reset" halts at the next one, before the firmware clears the reset '
    "flags, and `diagnose` then names the cause."
)
_FASTEST_SHARE_OF_TIMEOUT = 0.6  # its oscillator may be that far off
_RESET_REQUEST = 0x05FA_0004


class _Suspect(NamedTuple):
    """A watchdog that is set up, where the reset flags are gone."""

    name: str
    timeout_s: float
    evidence: tuple[str, ...]


def resets(exam: Exam) -> Iterator[Outcome]:
    peripherals = exam.peripherals
    family = family_of(exam.chip, peripherals.device) if peripherals else None
    causes = family.reset_causes(peripherals) if family and peripherals else []
    watchdog = next((cause for cause in causes if cause.is_watchdog), None)
    flags = tuple(cause.evidence for cause in causes)
    suspect = _suspect(exam, family) if family and exam.resets and not causes else None
    step = _KEEP_THE_FLAGS if family and not causes else _CATCH_IT
    if family is None:
        yield NotChecked("why it was last reset", "this chip's reset flags are not known")
    if len(exam.resets) > 1:
        gap_s = statistics.median(a.seconds_ago - b.seconds_ago for a, b in pairwise(exam.resets))
        named = watchdog or next((c for c in causes if "software" in c.name.lower()), None)
        by, is_certain = f", by {named.name}" if named else "", len(exam.resets) > 2
        if suspect and gap_s >= _FASTEST_SHARE_OF_TIMEOUT * suspect.timeout_s:
            by, flags, is_certain = f", probably by {suspect.name}", suspect.evidence, False
            by += " or by software" if _may_ask_for_reset(exam) else ""
        yield Finding(
            "reset_loop",
            Likelihood.CERTAIN if is_certain else Likelihood.LIKELY,
            f"The chip keeps resetting{by}",
            (f"{count(len(exam.resets), 'reset')} seen, {gap_s:.2g} s apart", *flags),
            step,
        )
    elif watchdog and (exam.resets or not exam.was_watched):
        when = (
            f"{exam.resets[-1].seconds_ago:.1f} s ago"
            if exam.resets
            else "since its reset flags were last cleared or it was powered up"
        )
        summary = f"The chip has been reset by {watchdog.name}, {when}"
        yield Finding("watchdog_reset", Likelihood.LIKELY, summary, flags, _CATCH_IT)
    elif exam.resets:
        yield Finding(
            "unexpected_reset",
            Likelihood.POSSIBLE,
            f"The chip was reset {exam.resets[-1].seconds_ago:.1f} s ago, and not by firmhand"
            + (f": perhaps by {suspect.name}" if suspect else ""),
            flags
            or (suspect.evidence if suspect else ())
            or ("no reset flag is known to be set; firmware often clears them",),
            f"If nobody meant that: {step}",
        )
    elif watchdog:
        yield Fact(f"{watchdog.evidence}, but from before firmhand's own last reset of the chip.")
    elif family and not causes and not exam.was_watched:
        yield NotChecked(
            "resets before firmhand attached",
            'the firmware has cleared the reset flags; `wait_for` with event="reset" sees the next',
        )
    elif causes and exam.is_asked_for:
        yield Fact(f"Reset flags: {', '.join(cause.name for cause in causes)}.")


def _suspect(exam: Exam, family: Family) -> _Suspect | None:
    """Whether it runs cannot be read, but its registers are no longer as after a reset."""
    if not (family.watchdog and exam.peripherals):
        return None
    registers = Registers(exam.peripherals)
    expiry = ClockTree(family, registers, None).frequency(family.watchdog.expiry)
    if not (expiry and expiry.hz):
        return None
    fields = [(registers.locate(each), registers.get(each)) for each in expiry.settings]
    if all(bits and value == bits.of(bits.register.reset_value) for bits, value in fields):
        return None
    evidence = [
        "the firmware has cleared the reset flags",
        f"that watchdog is set to about {1 / expiry.hz:.2g} s ({registers.show(*expiry.settings)})",
    ]
    feed, image = registers.locate(family.watchdog.feed), exam.running_image()
    if feed and image:
        address = feed.register.address
        if not (places_of_word(image, address) or may_be_built(image, address)):
            evidence.append("the running image has no code to feed it, so a bootloader started it")
    return _Suspect(family.watchdog.name, 1 / expiry.hz, tuple(evidence))


def _may_ask_for_reset(exam: Exam) -> bool:
    images = exam.program.images
    return not images or any(
        places_of_word(image, _RESET_REQUEST) or may_be_built(image, _RESET_REQUEST)
        for image in images
    )
