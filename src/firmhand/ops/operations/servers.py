"""set_server"""

from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from firmhand.config.paths import RPC_FILE
from firmhand.config.values import AnyCase
from firmhand.model.effects import Effect
from firmhand.model.errors import FirmhandError
from firmhand.model.stream import LOOPBACK
from firmhand.ops.arguments import doc
from firmhand.ops.call import Call
from firmhand.ops.registry import BoardName, Result, operation
from firmhand.ops.servers import ServerKind


@dataclass(frozen=True)
class Serving(Result):
    kind: str
    on: bool
    port: int | None
    rights: list[str]  # besides the standing grants
    summary: str

    def text(self) -> str:
        return self.summary


@operation(Effect.CONTROL, chooses_device=True, harmless=True, idempotent=True)
def set_server(
    call: Call,
    kind: Annotated[ServerKind, AnyCase, doc("Its protocol.")],
    *,
    on: bool = True,
    port: Annotated[int | None, Field(ge=0, le=65535), doc("0 for any.")] = None,
    board: BoardName = None,
) -> Serving:
    """Open or close a loopback port for GDB or JSON-RPC, with your rights."""
    name = call.bench.board(board).name if kind == "gdb" else ""
    if not on:  # never denied, and not held up by the claim that GDB itself has taken
        was_on = call.servers.close(kind, name, f"by {call.caller.name}")
        return Serving(
            kind, False, None, [], f"The {kind} server {'is now' if was_on else 'was'} off."
        )
    call.on_no_device()
    if name:
        call.bench.board(name).place.check()
    if name and not call.bench.board(name).config.has_probe:
        raise FirmhandError(
            "no_probe", f"{name} has no `chip` or `probe`, so GDB would have nothing to debug."
        )
    server = call.servers.open(kind, name, port, call.caller)
    rights = sorted(server.caller.allowed)
    how = (
        f"In GDB: target extended-remote {LOOPBACK}:{server.port}"
        if kind == "gdb"
        else f"Begin with `rpc.hello` and the token in .firmhand/{RPC_FILE}."
    )
    granted = " and ".join([*(f"`{right}`" for right in rights), "the standing grants"])
    return Serving(kind, True, server.port, rights, f"The {server} has {granted}.\n{how}")
