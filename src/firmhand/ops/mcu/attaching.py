"""Attaching, where that changes the core and so is put to the policy first."""

from firmhand.bench.board import Board
from firmhand.bench.discovery import catalogue
from firmhand.bench.mcu.probe_link import choose_probe
from firmhand.model.effects import Effect
from firmhand.ops.call import Target, devices_of
from firmhand.ops.policy.request import Devices, Request


def identify(board: Board) -> Devices:
    """Which devices a board's settings mean, without attaching to it."""
    config = board.config
    if board.mcu.link.probe or not config.has_probe:
        return devices_of(board)
    with catalogue(config.backend) as backend:
        probe = choose_probe(backend.find_probes(config.probe), config.probe)
    return Devices(board.name, config, probe.id)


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
