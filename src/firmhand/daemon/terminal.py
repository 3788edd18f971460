"""Carry a terminal over a client's connection: `output` notifications out, `input` ones in."""

import json
import threading
from typing import Any

from firmhand.client.wire import Wire
from firmhand.model.errors import FirmhandError
from firmhand.ops.dispatcher import Dispatcher
from firmhand.ops.policy.request import Caller
from firmhand.ops.terminal import seat

_WAIT_S = 0.01
_KEPT_BYTES = 1 << 20


class _Unshown:
    """A terminal that has stopped reading loses output; the journal does not."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._held = bytearray()
        self._dropped_bytes = 0

    def append(self, data: bytes) -> None:
        with self._lock:
            self._held += data
            self._dropped_bytes += max(len(self._held) - _KEPT_BYTES, 0)
            del self._held[:-_KEPT_BYTES]

    def take(self) -> bytes:
        with self._lock:
            held, dropped = self._held, self._dropped_bytes
            self._held, self._dropped_bytes = bytearray(), 0
        told = f"this terminal fell behind by {dropped:,} bytes, which `timeline` has"
        return (_aside(told) if dropped else b"") + held


def _aside(text: str) -> bytes:
    return f"\r\n[firmhand: {text}]\r\n".encode()


def serve_terminal(
    wire: Wire, dispatcher: Dispatcher, caller: Caller, params: dict[str, Any]
) -> None:
    """Until the client leaves, which raises ConnectionError."""
    output = _Unshown()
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
                    output.append(_aside(error.seen))
            if shown := output.take():
                wire.send(method="output", params={"hex": shown.hex()})
