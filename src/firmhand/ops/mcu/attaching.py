"""Attach through a back end that cannot do so without halting the core."""

from firmhand.model.effects import Effect
from firmhand.ops.call import Target
from firmhand.ops.operations.setup import identify
from firmhand.ops.policy.request import Request


def attach_to_control(target: Target) -> bool:
    """For a call that may halt the core anyway. Returns whether attaching has halted it."""
    board = target.board
    if not board.config.has_probe:
        return False
    board.check_not_released()
    mcu = target.lease()
    if mcu.link.probe or not mcu.link.attaching_halts:
        return False
    target.permit(Request(Effect.CONTROL, "attach, which halts the core"), identify(board))
    board.listen(even_local=False)
    mcu.attach(may_halt=True)
    target.call.changed = "Attaching halted the core."
    return True
