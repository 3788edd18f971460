"""What working a switch needs, and whom else it reaches."""

from firmhand.bench.board import Board
from firmhand.bench.instruments.levels import Outlook
from firmhand.bench.instruments.scpi import ScpiInstrument
from firmhand.bench.instruments.supply_switch import SupplySwitch
from firmhand.bench.linux.tracker import State
from firmhand.bench.switches import Wired, wired
from firmhand.config.switches import POWER
from firmhand.model.effects import Effect
from firmhand.ops.call import Target, devices_of_instrument
from firmhand.ops.instruments.supplying import why_unchecked
from firmhand.ops.policy.request import Request

_NOT_RUNNING = (State.OFF, State.MASKROM, State.UBOOT)


def switch_of(target: Target, name: str) -> Wired:
    target.board.check_not_released()
    return wired(target.board.name, target.board.config, name)


def boards_on(target: Target, switch: Wired) -> list[Board]:
    """One contact can feed several."""
    return [
        board
        for board in target.call.bench.boards.values()
        if any(each.identity == switch.config.identity for each in board.config.switches.values())
    ]


def is_unpowered(target: Target) -> bool:
    if POWER not in target.board.config.switches:
        return False
    return target.call.bench.switches.read(switch_of(target, POWER)) is False


def _may_run_linux(board: Board) -> bool:
    linux = board.linux
    if linux is None:
        return board.config.is_linux
    return linux.state not in _NOT_RUNNING and not linux.tracker.is_dead


def permit_switching(
    target: Target,
    action: str,
    switches: list[Wired],
    *,
    cuts_power: bool = False,
    effect: Effect = Effect.CONTROL,
    programs: list[str] | None = None,
    turns_on: bool = True,
) -> None:
    """One question at most about the board, since a yes to some is good for one call only."""
    call, board = target.call, target.board
    reached = {each.name: each for switch in switches for each in boards_on(target, switch)}
    if others := [name for name in reached if name != board.name]:
        action += f" (the same switch also reaches {' and '.join(others)})"
    for name in others:
        call.bench.claims.check(name, call.caller.name)
    also = {Effect.CONTROL}
    if cuts_power and any(map(_may_run_linux, reached.values())) and not is_unpowered(target):
        action += ", which can damage the file systems of a running Linux"
        also.add(Effect.WRITE)
        effect = Effect.WRITE if effect is Effect.CONTROL else effect
    if effect is Effect.UNCHECKED:
        also.add(Effect.FLASH)
    supplies = [each for each in switches if each.config.supply]
    outlooks = dict(_outlook(target, each, action, turns_on=turns_on) for each in supplies)
    for supply, outlook in outlooks.items():
        if why := why_unchecked(call, devices_of_instrument(supply), outlook):
            also.add(effect)
            action, effect = action + why, Effect.UNCHECKED
    commands = [command for switch in switches for command in switch.config.commands]
    target.permit_programs([*commands, *(programs or [])])
    target.permit(Request(effect, action, by_console=bool(board.console), also=frozenset(also)))
    for supply, outlook in outlooks.items():
        supply.permitted = outlook.raised


def _outlook(
    target: Target, switch: Wired, action: str, *, turns_on: bool
) -> tuple[ScpiInstrument, Outlook]:
    """Raises past a limit: before the power is cut, and not only when it is to come back."""
    call = target.call
    output = SupplySwitch(
        call.bench.instruments.find(switch.config.supply), f"ch{switch.config.channel}"
    )
    outlook = output.outlook() if turns_on else Outlook()
    request = Request(Effect.CONTROL, action, levels=outlook.levels)
    call.policy.check_limits(request, devices_of_instrument(output.supply), call.caller)
    return output.supply, outlook
