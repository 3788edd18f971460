"""QEMU's machine protocol, QMP: resets, the memory map and saved state."""

import json
import re
from pathlib import Path
from typing import Any

from firmhand.sim.errors import SimulatorError
from firmhand.sim.qemu.process import Channel

_REGION = re.compile(r"([0-9a-f]{16})-([0-9a-f]{16}) \(prio")


class Monitor:
    def __init__(self, channel: Channel, folder: Path) -> None:
        self._channel = channel
        self._state_file = folder / "state"
        self._resets = 0
        self._execute("qmp_capabilities")

    def reset(self) -> None:
        self._execute("query-status")
        earlier = self._resets
        self._execute("system_reset")
        while self._resets == earlier:
            self._receive()
        self._resets = earlier

    def pause(self) -> None:
        self._execute("stop")

    def resume(self) -> None:
        self._execute("cont")

    def take_resets(self, *, wait_for_news: bool = False) -> int:
        """How often the firmware has reset the machine since the last call."""
        if wait_for_news:
            self._execute("query-status")
        while self._channel.has(b"\n"):
            self._receive()
        count, self._resets = self._resets, 0
        return count

    def instructions(self) -> int:
        return int(self._execute("query-replay")["icount"])

    def regions(self) -> list[range]:
        """What the core can address."""
        report = self._execute("human-monitor-command", {"command-line": "info mtree -f"})
        view = next(view for view in report.split("FlatView") if '"cpu-memory-0"' in view)
        return [range(int(first, 16), int(last, 16) + 1) for first, last in _REGION.findall(view)]

    def device_state(self) -> bytes:
        """The migration stream without RAM. Despite its name, the command needs no Xen."""
        self._execute("xen-save-devices-state", {"filename": str(self._state_file), "live": False})
        return self._state_file.read_bytes()

    def _execute(self, command: str, arguments: dict[str, object] | None = None) -> Any:
        request = {"execute": command, "arguments": arguments or {}}
        self._channel.send(json.dumps(request).encode() + b"\n")
        while "return" not in (message := self._receive()):
            if "error" in message:
                raise SimulatorError(f"QEMU refused {command}: {message['error']['desc']}")
        return message["return"]

    def _receive(self) -> Any:
        message = json.loads(self._channel.until(b"\n"))
        self._resets += message.get("event") == "RESET"
        return message
