"""What changing an instrument's output needs: its limits, and the boards that it powers."""

from collections.abc import Collection

from firmhand.bench.board import Board
from firmhand.bench.instruments.instrument import Instrument
from firmhand.bench.instruments.levels import Outlook
from firmhand.config.switches import POWER, supply_identity
from firmhand.model.effects import Effect
from firmhand.model.instrument import is_unanswered
from firmhand.ops.call import Call, devices_of_instrument
from firmhand.ops.policy.request import Devices, Request


def boards_fed(call: Call, supply: Instrument, channels: Collection[str]) -> list[Board]:
    feeds = [supply_identity(supply.name, channel) for channel in channels]
    return [
        board
        for board in call.bench.boards.values()
        if (switch := board.config.switches.get(POWER)) and switch.identity in feeds
    ]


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
