"""The control port: a line of JSON for each request and each reply. `control` is its client."""

import json
import socket
import threading
from collections.abc import Callable
from typing import Annotated, Any

from pydantic import Field, NonNegativeInt, ValidationError, validate_call

from firmhand.sim.activity import Action, Activity
from firmhand.sim.architecture import WORD_MASK, Register
from firmhand.sim.boards import BUILT_IN
from firmhand.sim.errors import BusError
from firmhand.sim.injection import Injections
from firmhand.sim.machine import Machine
from firmhand.sim.probe.debug_port import DebugPort
from firmhand.sim.probe.server import ProbeServer

MAX_MEMORY_BYTES = 1024 * 1024
_MAX_REQUEST_BYTES = 2 * MAX_MEMORY_BYTES + 1024
_NAMED_REGISTERS = {f"r{number}": number for number in range(13)} | {
    register.name.lower(): register for register in Register if register <= Register.PSP
}
_SPECIAL_REGISTERS = ("primask", "basepri", "faultmask", "control")

Address = Annotated[int, Field(ge=0, le=WORD_MASK)]


class BackDoor:
    def __init__(
        self,
        machine: Machine,
        port: DebugPort,
        probe: ProbeServer,
        injections: Injections,
        activity: Activity,
        lock: threading.Lock,
    ) -> None:
        self._machine = machine
        self._port = port
        self._probe = probe
        self._injections = injections
        self._activity = activity
        self._lock = lock
        self._commands: dict[str, Callable[..., object]] = {
            "packets": lambda: activity.packets,
            "log": self._log,
            "clear_log": activity.clear,
            "state": self._state,
            "registers": self._registers,
            "peek": validate_call(self._peek),
            "poke": validate_call(self._poke),
            "drive_pin": validate_call(self._drive_pin),
            "inject": validate_call(self._inject),
            "clear": self._clear,
        }

    def serve(self, connection: socket.socket) -> None:
        with connection.makefile("rb") as lines:
            while line := lines.readline(_MAX_REQUEST_BYTES):
                reply = self._answer(line)
                connection.sendall(json.dumps(reply).encode() + b"\n")
                # Whatever follows is not acted on: it may be the body of a web page's request.
                if "error" in reply:
                    return

    def _answer(self, line: bytes) -> dict[str, object]:
        try:
            request = json.loads(line)
            command = self._commands[request.pop("command")]
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
            return {"error": f"expected a JSON object with a command: {', '.join(self._commands)}"}
        try:
            with self._lock:
                return {"result": command(**request)}
        except ValidationError as error:
            first = error.errors()[0]
            return {"error": f"{first['loc'][0]}: {first['msg']}"}
        except (BusError, ValueError, TypeError) as error:
            return {"error": str(error)}

    def _log(self) -> list[Action]:
        if self._activity.dropped:
            raise ValueError(f"the log has lost {self._activity.dropped} actions: clear it sooner")
        return list(self._activity.actions)

    def _state(self) -> dict[str, object]:
        machine = self._machine
        return {
            "core": _core_state(machine),
            "other_cores": [_core_state(core) for core in machine.followers],
            "pc": machine.read_register(Register.PC),
            "resets": machine.resets,
            "slices": machine.slices,
            "time_s": machine.time_s(),
            "injection_waits": self._activity.trigger.is_waiting,
            "probe_open": self._probe.is_open,
            "clock_hz": self._port.clock_hz,
            "debug_powered": self._port.debug_powered,
            "debug_enabled": machine.debug.enabled,
            "vector_catch": machine.debug.vector_catch,
            "breakpoints": sorted(machine.debug.fpb.addresses()),
            "watchpoints": sorted(point.address for point in machine.debug.dwt.watchpoints()),
        }

    def _registers(self) -> dict[str, int]:
        read = self._machine.read_register
        special = zip(_SPECIAL_REGISTERS, read(Register.SPECIAL).to_bytes(4, "little"), strict=True)
        return {name: read(selector) for name, selector in _NAMED_REGISTERS.items()} | dict(special)

    def _peek(
        self, address: Address, length: Annotated[int, Field(ge=1, le=MAX_MEMORY_BYTES)]
    ) -> str:
        return self._machine.peek(address, length).hex()

    def _poke(self, address: Address, hex: str) -> None:
        self._machine.poke(address, bytes.fromhex(hex))

    def _drive_pin(self, pin: str, high: bool) -> None:
        self._machine.drive_pin(pin, high)

    def _clear(self) -> dict[str, object]:
        self._activity.trigger.disarm()
        return self._inject(**Injections().model_dump())

    def _inject(
        self,
        /,
        *,
        after_write: Address | None = None,
        after_packets: NonNegativeInt | None = None,
        **changes: Any,
    ) -> dict[str, object]:
        spoils_flash = changes.get("read_protected") or changes.get("bad_flash_address") is not None
        if spoils_flash and self._machine.board is not BUILT_IN:
            raise ValueError(f"only the flash of {BUILT_IN.name} can be protected or spoilt")
        if changes.get("dead_crystal") and self._machine.board is not BUILT_IN:
            raise ValueError(f"only {BUILT_IN.name} has a crystal")
        if after_write is None and after_packets is None:
            self._start(changes)
        else:
            self._injections.with_changes(changes)  # so that a mistake is refused now
            self._activity.trigger.arm(
                lambda: self._start(changes), after_write, after_packets or 0
            )
        return self._injections.model_dump()

    def _start(self, changes: dict[str, Any]) -> None:
        self._injections.update(changes)
        if changes.get("only_under_reset"):
            self._machine.debug.halted_out_of_reset = False
        if self._injections.unplugged:
            self._probe.unplug()
            self._port.set_reset(False)
        self._port.follow_power()
        if self._injections.power_dip:
            self._port.dip_power()
        if self._injections.watchdog_reset:
            self._machine.reset_by_watchdog()
        self._injections.power_dip = self._injections.watchdog_reset = False


def _core_state(machine: Machine) -> str:
    if machine.running:
        return "sleeping" if machine.is_sleeping() else "running"
    return "reset" if machine.in_reset else "halted" if machine.halted else "lockup"
