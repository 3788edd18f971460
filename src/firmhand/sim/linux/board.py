"""The board and its wiring."""

import contextlib
import tempfile
import threading
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from firmhand.sim.linux.images import USER, System, write_disk, write_rom
from firmhand.sim.linux.parts import fetch_parts
from firmhand.sim.linux.programs import DEBIAN_PACKAGES, path_of, require
from firmhand.sim.linux.relay import Answers, Relay
from firmhand.sim.linux.ser2net import Protocol, Ser2net
from firmhand.sim.linux.uart import Uart
from firmhand.sim.qemu.monitor import Monitor
from firmhand.sim.qemu.process import Channel, Process, launch

RESET, POWER, MASKROM = 1, 2, 3  # relay channels
_PULSE_MS = 100
_OPTIONS = (
    "-S -nodefaults -display none -accel tcg -m 192 -no-shutdown -bios rom"
    " -mon chardev=qmp,mode=control -serial chardev:uart"
    " -drive if=virtio,format=raw,file.filename=disk.img,file.locking=off"
)


@dataclass(frozen=True)
class Setup:
    system: System = field(default_factory=System)
    bootdelay_s: int = 1
    protocol: Protocol = "tcp"
    relay_answers: Answers = "frames"
    console_port: int = 0
    relay_port: int = 0


class LinuxBoard:
    """It starts without power."""

    def __init__(self, qemu: Process, setup: Setup, stack: contextlib.ExitStack) -> None:
        self.disk = qemu.folder / "disk.img"
        self._qemu = qemu
        self._monitor = Monitor(Channel(qemu, "qmp"), qemu.folder)
        self._stopped = threading.Event()
        self.uart = Uart(qemu.sockets["uart"])
        stack.callback(self.uart.close)
        self.ser2net = Ser2net(self.uart.device, qemu.folder, setup.protocol, setup.console_port)
        stack.callback(self.ser2net.close)
        self.ser2net.start()
        self.relay = Relay(setup.relay_answers, self._follow_relay, setup.relay_port)
        stack.callback(self.relay.close)

    @property
    def settings(self) -> dict[str, Any]:
        """Its table in a project file."""
        channels = {"reset": RESET, "power": POWER}
        switches = {
            name: {"relay": self.relay.url, "channel": channel, "min_pulse_ms": _PULSE_MS}
            for name, channel in channels.items()
        }
        return {"console": self.ser2net.url, "login_user": USER, "switches": switches}

    def _follow_relay(self, channel: int, _: bool) -> None:
        if channel not in (RESET, POWER):
            return
        is_on = self.relay.is_on
        self.uart.is_receiving = False
        self._monitor.pause()
        # A mask ROM waits for USB in silence, which to a console is the same as not running.
        if is_on[POWER] and not is_on[RESET] and not is_on[MASKROM]:
            self._monitor.reset()
            self._monitor.resume()
            self.uart.is_receiving = True

    def run(self) -> None:
        """Until `stop`, or the end of QEMU."""
        while not self._stopped.wait(0.2):
            self._qemu.check_running()

    def stop(self) -> None:
        self._stopped.set()


@contextlib.contextmanager
def open_linux_board(setup: Setup, cache: Path) -> Iterator[LinuxBoard]:
    require(*DEBIAN_PACKAGES)
    parts = fetch_parts(cache)
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="firmhand-linux-")))
        write_rom(parts, setup.bootdelay_s, folder / "rom")
        write_disk(parts, setup.system, folder / "disk.img")
        command = [path_of("qemu-system-x86_64"), *_OPTIONS.split()]
        qemu = stack.enter_context(launch(command, ("qmp", "uart"), folder))
        yield LinuxBoard(qemu, setup, stack)
