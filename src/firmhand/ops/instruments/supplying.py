"""What changing an instrument's output needs: its limits, and the boards that it powers."""

from collections.abc import Collection

from firmhand.bench.board import Board
from firmhand.bench.instruments.instrument import Instrument
from firmhand.bench.instruments.levels import Outlook
from firmhand.bench.instruments.supply_switch import SupplySwitch
from firmhand.config.switches import POWER, SwitchConfig, supply_identity
from firmhand.firmware.findings.results import Finding, Likelihood
from firmhand.model.effects import Effect
from firmhand.model.errors import FirmhandError
from firmhand.model.instrument import is_unanswered
from firmhand.ops.call import Call, Target, devices_of_instrument
from firmhand.ops.policy.request import Devices, Request


def boards_fed(call: Call, supply: Instrument, channels: Collection[str]) -> list[Board]:
    feeds = [supply_identity(supply.name, channel) for channel in channels]
    return [
        board
        for board in call.bench.boards.values()
        if (switch := board.config.switches.get(POWER)) and switch.identity in feeds
    ]


def without_power(target: Target, silence: FirmhandError) -> Finding | None:
    """Whether its supply shows why a chip does not answer."""
    switch = target.board.config.switches.get(POWER)
    if not isinstance(switch, SwitchConfig) or not switch.supply:
        return None
    try:
        supply = SupplySwitch(
            target.call.bench.instruments.find(switch.supply), f"ch{switch.channel}"
        )
        trouble = supply.trouble(target.call.deadline)
    except FirmhandError:
        return None  # the chip's silence is still the news
    if trouble is None:
        return None
    return Finding(
        "no_power",
        Likelihood.CERTAIN,
        f"The board has no power: {switch.supply} {trouble}",
        (silence.seen.removesuffix("."),),
        "If it is off, `set_switch` turns `power` on. At the limit, have a person look for a short "
        "circuit, and say what the board may draw, before the limit is raised.",
    )


def why_unchecked(call: Call, devices: Devices, outlook: Outlook) -> str:
    """Goes on from an action. Empty if the limits bound all that it raises."""
    limits = call.policy.limits(devices)
    if unlimited := [level for level in outlook.raised if not limits.ceiling_for(level)]:
        levels = " and ".join(f"{each.channel} at {each.amount}" for each in unlimited)
        return f", which puts {levels} with no limit in firmhand.toml"
    if is_unanswered(outlook.coupling):
        return f", while channels may be coupled ({outlook.coupling}), so that limits may not hold"
    return ", while channels are coupled, so that limits do not hold" if outlook.coupling else ""


def permit_change(
    call: Call,
    instrument: Instrument,
    channels: Collection[str],
    action: str,
    outlook: Outlook,
    effect: Effect = Effect.WRITE,
) -> None:
    """One question at most, which covers the boards that those channels power."""
    feeds = [supply_identity(instrument.name, channel) for channel in channels]
    devices = devices_of_instrument(instrument, feeds)
    boards = boards_fed(call, instrument, channels)
    for board in boards:
        call.bench.claims.check(board.name, call.caller.name)
    if boards:
        action += f" (the power of {' and '.join(board.name for board in boards)})"
    also = frozenset({Effect.WRITE})
    call.policy.check_limits(
        Request(Effect.WRITE, action, levels=outlook.levels), devices, call.caller
    )
    why = why_unchecked(call, devices, outlook)
    call.deadline.check()
    request = Request(Effect.UNCHECKED if why else effect, action + why, also=also)
    call.policy.check(request, devices, call.caller, call.granted)
    call.bench.instruments.set_marks()
    for board in boards:
        board.listen(even_local=False)
        board.set_mark()
