"""Put a whole script to the policy, as one request."""

from collections.abc import Sequence
from dataclasses import replace

from firmhand.formats.scripts.command import quoted
from firmhand.formats.scripts.steps import Script
from firmhand.model.effects import ACTUATORS, Effect
from firmhand.model.errors import FirmhandError
from firmhand.model.text import count
from firmhand.ops.call import Target
from firmhand.ops.policy.request import ASKED_ONCE, Devices, Request
from firmhand.ops.scripts.intent import Planned, highest

_STEPS_IN_QUESTION = 20


def step_request(planned: Planned) -> Request:
    intent = planned.intent
    also = frozenset(intent.effects) - {Effect.READ}
    return Request(intent.effect, str(intent), intent.spans, also=also)


def changing(plan: Sequence[Planned]) -> list[Planned]:
    return [each for each in plan if each.intent.effect is not Effect.READ]


def with_refusals(plan: Sequence[Planned], target: Target, devices: Devices) -> list[Planned]:
    """Marks the steps that no grant would let through."""
    policy = target.call.policy
    if not changing(plan) or not policy.refusal(_request("", plan), devices):
        return list(plan)
    return [
        each
        if each.problem or each.intent.effect is Effect.READ
        else replace(each, problem=policy.refusal(step_request(each), devices))
        for each in plan
    ]


def at_line(error: FirmhandError, planned: Planned, script: Script) -> FirmhandError:
    step = planned.step
    seen = f"Line {step.line} of {script.name}, {quoted(step.text)}: {error.seen}"
    return FirmhandError(error.code, seen, error.next_step, details=error.details)


def authorise(script: Script, plan: Sequence[Planned], target: Target, devices: Devices) -> None:
    if not changing(plan):
        return
    call = target.call
    request = _request(
        f"run {script.name} (digest {script.digest}, which will: {_listed(plan)})", plan
    )
    try:
        target.permit(request, devices)
    except FirmhandError as error:
        if error.code not in ("denied", "protected_range"):
            raise
        for each in changing(plan):
            try:
                call.policy.check_limits(step_request(each), devices, call.caller)
            except FirmhandError as of_step:
                raise at_line(of_step, each, script) from None
        raise
    # A grant that runs out half way must not stop the script there.
    call.granted |= {ACTUATORS, request.effect.value, *(each.value for each in request.besides)}
    call.effect = request.effect


def _request(action: str, plan: Sequence[Planned]) -> Request:
    requests = [step_request(each) for each in changing(plan)]
    needed = {
        effect
        for each in requests
        if each.effect is not Effect.UNCHECKED
        for effect in each.also
        if effect in ASKED_ONCE
    }
    return Request(
        highest([each.effect for each in requests]),
        action,
        tuple(span for each in requests for span in each.spans),
        also=frozenset(effect for each in requests for effect in each.also),
        besides=tuple(effect for effect in ASKED_ONCE if effect in needed),
    )


def _listed(plan: Sequence[Planned]) -> str:
    """The riskiest steps are the ones that are sure to be shown."""
    steps = changing(plan)
    ranks = list(Effect)
    by_risk = sorted(
        range(len(steps)),
        key=lambda at: (-ranks.index(steps[at].intent.effect), -len(steps[at].intent.effects)),
    )
    shown = [steps[at] for at in sorted(by_risk[:_STEPS_IN_QUESTION])]
    parts = [f"{each.intent} [line {each.step.line}]" for each in shown]
    if rest := [steps[at].intent.effect for at in by_risk[_STEPS_IN_QUESTION:]]:
        parts.append(f"and take {count(len(rest), 'more step')}, up to `{highest(rest)}`")
    return "; ".join(parts)
