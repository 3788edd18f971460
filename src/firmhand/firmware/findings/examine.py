"""Run the checks for a symptom, and put what they find in order."""

from dataclasses import dataclass, replace
from typing import Literal

from firmhand.firmware.findings import clock, memory, stack, startup
from firmhand.firmware.findings.exam import Check, Exam
from firmhand.firmware.findings.interrupt import checks as interrupt
from firmhand.firmware.findings.peripheral import checks as peripheral
from firmhand.firmware.findings.results import Fact, Finding, Likelihood, NotChecked, Outcome
from firmhand.firmware.findings.rtos import checks as rtos
from firmhand.model.errors import Unreadable

Symptom = Literal["startup", "stack", "memory", "clock", "interrupt", "peripheral", "rtos"]

# Among findings that are equally likely, an earlier symptom is the more basic cause.
_CHECKS: dict[Symptom, tuple[Check, ...]] = {
    "startup": startup.CHECKS,
    "clock": clock.CHECKS,
    "memory": memory.CHECKS,
    "stack": stack.CHECKS,
    "peripheral": peripheral.CHECKS,
    "interrupt": interrupt.CHECKS,
    "rtos": (),
}
SYMPTOMS = tuple(_CHECKS)
# What usually lies behind a symptom is looked at too, as in "auto".
_RELATED: dict[Symptom, tuple[Symptom, ...]] = {
    "startup": ("clock", "memory", "peripheral", "interrupt"),
    "clock": ("startup",),
    "peripheral": ("startup", "clock", "interrupt"),
    "interrupt": ("peripheral",),
    "memory": ("stack",),
    "rtos": ("stack", "interrupt"),
}


@dataclass(frozen=True)
class Examined:
    findings: tuple[Finding, ...] = ()
    facts: tuple[str, ...] = ()
    checked: tuple[str, ...] = ()
    not_checked: tuple[NotChecked, ...] = ()


def examine(exam: Exam, symptom: Symptom | None) -> Examined:
    """None stands for all of them."""
    wanted = [
        each
        for each in SYMPTOMS
        if symptom in (None, each) or each in _RELATED.get(symptom or each, ())
    ]
    outcomes: list[Outcome] = []
    done: set[Check] = set()
    for each in wanted:
        for check in (*_CHECKS[each], *rtos.CHECKS.get(each, ())):
            is_asked_for = symptom is not None and check in (
                *_CHECKS[symptom],
                *rtos.CHECKS.get(symptom, ()),
            )
            if check not in done:
                done.add(check)
                outcomes += run_check(check, replace(exam, is_asked_for=is_asked_for), each)
    return in_order(outcomes, tuple(wanted))


def run_check(check: Check, exam: Exam, symptom: str) -> list[Outcome]:
    outcomes: list[Outcome] = []
    try:
        outcomes.extend(check(exam))
    except Unreadable as error:
        outcomes.append(NotChecked(f"a part of {symptom}", error.seen.removesuffix(".")))
    return outcomes


def in_order(outcomes: list[Outcome], checked: tuple[str, ...]) -> Examined:
    outcomes = list(dict.fromkeys(outcomes))
    findings = [each for each in outcomes if isinstance(each, Finding)]
    consequences = {code for each in findings for code in each.explains}
    findings.sort(
        key=lambda each: (each.code in consequences, list(Likelihood).index(each.likelihood))
    )
    return Examined(
        tuple(findings),
        tuple(each.text for each in outcomes if isinstance(each, Fact)),
        checked,
        tuple(each for each in outcomes if isinstance(each, NotChecked)),
    )
