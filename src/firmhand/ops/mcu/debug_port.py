"""The debug port for an operation, with or without a core behind it."""

import contextlib
from collections.abc import Iterator

from firmhand.bench.mcu.dap import Port, open_port
from firmhand.ops.call import Target
from firmhand.ops.policy.request import Devices, Request


@contextlib.contextmanager
def debug_port(target: Target) -> Iterator[Port]:
    """Opening it changes nothing. Inside, use `target.mcu` only if it was attached before."""
    board = target.board
    target.require_probe()
    with open_port(target.lease(), board.name, board.config, target.call.bench.project) as port:
        yield port


def permit_on(target: Target, port: Port, request: Request) -> None:
    """A grant is tied to the probe, which the board knows only once it has reached a core."""
    target.permit(request, Devices(target.board.name, target.board.config, port.probe_id))
