"""Carry a terminal over a client's connection: `output` notifications out, `input` ones in."""

import json
from collections import deque
from typing import Any

from firmhand.client.wire import Wire
from firmhand.model.errors import FirmhandError
from firmhand.ops.dispatcher import Dispatcher
from firmhand.ops.policy.request import Caller
from firmhand.ops.terminal import seat

_WAIT_S = 0.01
_KEPT_CHUNKS = 4096  # a terminal that has stopped reading loses output; the journal does not


def serve_terminal(
    wire: Wire, dispatcher: Dispatcher, caller: Caller, params: dict[str, Any]
) -> None:
    """Until the client leaves, which raises ConnectionError."""
    output: deque[bytes] = deque(maxlen=_KEPT_CHUNKS)
    target = dispatcher.target_for("terminal", params.get("board"), caller)
    with seat(target, output.append) as type_keys:
        wire.send(method="opened", params={"board": target.board.name})
        while True:
            if line := wire.receive(_WAIT_S):
                try:
                    type_keys(bytes.fromhex(json.loads(line)["params"]["hex"]))
                except (ValueError, KeyError, TypeError):
                    raise FirmhandError(
                        "bad_request", "That is not an `input` notification."
                    ) from None
                except FirmhandError as error:
                    if error.code == "disconnected":
                        raise
                    output.append(f"\r\n[firmhand: {error.seen}]\r\n".encode())
            if shown := b"".join(output.popleft() for _ in range(len(output))):
                wire.send(method="output", params={"hex": shown.hex()})
