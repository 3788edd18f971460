"""Tell which USB device is a board: the one that appears as it enters its loader."""

import contextlib
import time
from collections.abc import Iterator
from pathlib import Path

from firmhand.bench.device_lock import take_turn
from firmhand.bench.flasher.plan import cannot_choose
from firmhand.config.flasher import FlashConfig
from firmhand.drivers.dev_host import DevHost, UsbDevice, ssh_command
from firmhand.model.deadline import Deadline
from firmhand.model.errors import FirmhandError

_TURN_S = 300.0
_APPEAR_S = 8.0
_POLL_S = 0.25
# The boot ROMs and loaders of Rockchip, Allwinner, Amlogic, NXP (two) and ST, and fastboot.
_LOADER_IDS = ("2207:", "1f3a:efe8", "1b8e:c003", "15a2:", "1fc9:01", "0483:df11", "18d1:d00d")


def dev_host(config: FlashConfig, project: Path) -> DevHost:
    if not config.host:
        return DevHost(project, None)
    return DevHost(project, ssh_command(config.host, config.user, config.port, config.ssh_config))


class UsbWatch:
    def __init__(self, config: FlashConfig, project: Path) -> None:
        self.host = dev_host(config, project)
        self.device: UsbDevice | None = None
        self._config = config
        self._before: set[UsbDevice] | None = None

    def _present(self) -> set[UsbDevice] | None:
        return self.host.usb_devices(self._config.usb_devices)

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        """One board at a time enters its loader on a computer, whatever its project."""
        with take_turn("dev_host", self._config.computer, _TURN_S):
            self._before = self._present()
            yield

    def await_device(self, deadline: Deadline) -> UsbDevice | None:
        wait = deadline.renewed(_APPEAR_S)
        while self._before is not None and not wait.passed():
            if new := (self._present() or set()) - self._before:
                if len(new) > 1:
                    raise FirmhandError(
                        "which_device",
                        f"Several USB devices appeared on {self.host.name}: {_listed(new)}.",
                        "Call again when nothing else is being plugged in or reset there.",
                    )
                (self.device,) = new
                break
            time.sleep(_POLL_S)
        return self.device

    def check_alone(self, *, was_entered: bool) -> None:
        """For a command that takes whichever device it finds, perhaps that of another project."""
        present, ours = self._present() or set(), self.device
        if ours:
            others = {each for each in present if each.ids == ours.ids and each.path != ours.path}
        else:
            others = {each for each in present if each.ids.startswith(_LOADER_IDS)}
        if len(others) > (0 if was_entered else 1):
            raise cannot_choose(f"{self.host.name} has {_listed(others)} waiting in a loader")

    def values(self, deadline: Deadline) -> dict[str, str]:
        """For the placeholders. Looked up afresh: loading a loader gives a device a new number."""
        wait = deadline.renewed(_APPEAR_S)
        while self.device and not wait.passed():
            for each in self._present() or ():
                if each.path == self.device.path:
                    return {
                        "usb_path": each.path,
                        "usb_serial": each.serial,
                        "usb_bus": each.bus,
                        "usb_device": each.number,
                    }
            time.sleep(_POLL_S)
        raise FirmhandError(
            "which_device",
            f"The board has no USB device on {self.host.name}.",
            "Check the cable to its OTG port, and the wiring of its buttons.",
        )

    def check_serial(self) -> None:
        """Many boot ROMs give no serial number, or the same one on every chip."""
        serial = self.device.serial if self.device else ""
        if not serial or sum(each.serial == serial for each in self._present() or ()) > 1:
            raise FirmhandError(
                "which_device",
                f"The board's USB device ({self.device}) has no serial number of its own.",
                "Choose it by {usb_path} in place of {usb_serial}.",
            )


def _listed(devices: set[UsbDevice]) -> str:
    return " and ".join(sorted(map(str, devices)))
