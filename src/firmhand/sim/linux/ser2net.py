"""The real ser2net, serving one device on loopback."""

import socket
import subprocess
import time
from pathlib import Path
from typing import Literal

from firmhand.sim.cable import LOOPBACK
from firmhand.sim.errors import SimulatorError
from firmhand.sim.linux.programs import path_of, require
from firmhand.sim.qemu.process import REPLY_TIMEOUT_S, guarded

Protocol = Literal["tcp", "telnet", "rfc2217"]
_ACCEPTERS = {"tcp": "", "telnet": "telnet,", "rfc2217": "telnet(rfc2217),"}
_POLL_S = 0.01
_CONFIGURATION = """\
connection: &console
  accepter: {layers}tcp(nodelay),{host},{port}
  connector: serialdev,{device},115200n81,local
  options:
    kickolduser: true
    chardelay: false
"""


class Ser2net:
    def __init__(
        self, device: str, folder: Path, protocol: Protocol = "tcp", port: int = 0
    ) -> None:
        require("ser2net")
        # Bound but not listening, this keeps the port ours while ser2net is down.
        self._reservation = _bound(port)
        if not self._reservation:
            raise SimulatorError(f"Cannot open port {port} for the console. Choose another.")
        self._port = self._reservation.getsockname()[1]
        self.url = f"{protocol}://{LOOPBACK}:{self._port}"
        self._file = folder / f"ser2net-{self._port}.yaml"
        self._file.write_text(
            _CONFIGURATION.format(
                layers=_ACCEPTERS[protocol], host=LOOPBACK, port=self._port, device=device
            )
        )
        self._guard: subprocess.Popen[bytes] | None = None

    def start(self) -> None:
        log = self._file.with_suffix(".log")
        with log.open("wb") as output:
            self._guard = subprocess.Popen(
                guarded(path_of("ser2net"), "-d", "-u", "-c", str(self._file)),
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
            )
        deadline = time.monotonic() + REPLY_TIMEOUT_S
        # Connecting, to see whether it listens, would kick a client off.
        while probe := _bound(self._port):
            probe.close()
            if self._guard.poll() is not None or time.monotonic() > deadline:
                raise SimulatorError(f"ser2net did not start. {log.read_text(errors='replace')}")
            time.sleep(_POLL_S)

    def kill(self) -> None:
        if self._guard:
            self._guard.communicate()
            self._guard = None

    def close(self) -> None:
        self.kill()
        if self._reservation:
            self._reservation.close()


def _bound(port: int) -> socket.socket | None:
    """None once something listens there."""
    holder = socket.socket()
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    try:
        holder.bind((LOOPBACK, port))
    except OSError:
        holder.close()
        return None
    return holder
