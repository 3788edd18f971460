"""The far end of `child.Child`: python -m firmhand.drivers.worker MODULE:FACTORY"""

import contextlib
import os
import pkgutil
import queue
import sys
import threading
import time
import traceback
from typing import Any

from firmhand import system
from firmhand.drivers.child import receive_all, send
from firmhand.model.errors import FirmhandError

_CLOSE_TIMEOUT_S = 5.0


class Worker:
    def __init__(self) -> None:
        # The SDK gets standard streams that lead nowhere near the protocol.
        self._requests = os.fdopen(os.dup(0), "rb")
        self._replies = os.fdopen(os.dup(1), "wb")
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)
        self._inbox: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._timeout_s = _CLOSE_TIMEOUT_S
        self._last_sign_of_life = time.monotonic()

    def serve(self, factory: str) -> None:
        with system.loading_for_good():
            make = pkgutil.resolve_name(factory)
        held = make()
        self._reply("result", None)
        threading.Thread(target=self._listen, daemon=True).start()
        while request := self._inbox.get():
            method, arguments, self._timeout_s, wants_progress = request
            self._last_sign_of_life = time.monotonic()
            if wants_progress:
                arguments = (*arguments, lambda fraction: self._reply("progress", fraction))
            try:
                self._reply("result", getattr(held, method)(*arguments))
            except FirmhandError as error:
                self._reply("error", error)
            except Exception as error:
                traceback.print_exc()
                self._reply("error", _unexpected(error))
        self._last_sign_of_life = time.monotonic()
        held.close()

    def _listen(self) -> None:
        receive_all(self._requests, self._inbox)
        # The parent has gone. A flash may finish, but nobody else is left to end a hang.
        time.sleep(_CLOSE_TIMEOUT_S)
        while time.monotonic() - self._last_sign_of_life < self._timeout_s:
            time.sleep(0.1)
        os._exit(1)

    def _reply(self, kind: str, value: object) -> None:
        self._last_sign_of_life = time.monotonic()
        with contextlib.suppress(OSError):
            send(self._replies, (kind, value))


def _unexpected(error: Exception) -> FirmhandError:
    return FirmhandError(
        "driver_failed",
        f"The driver failed with {type(error).__name__}: {error}.",
        "Call again, which starts it afresh; .firmhand/daemon.log has the details.",
        changed="The outcome is unknown.",
    )


if __name__ == "__main__":
    Worker().serve(sys.argv[1])
    os._exit(0)  # SDKs leave threads behind that would hold up the exit
