"""How a Linux board is flashed: by which commands, and on which computer."""

import re
import shlex
from typing import Annotated, Literal

from pydantic import AfterValidator

from firmhand.config.values import AnyCase, FilePath, Line, Port, Table

Part = Literal["loader", "full", "kernel"]
Entry = Literal["maskrom", "recovery", "off", "none"]
PLACEHOLDER = re.compile(r"(?<!\$)\{(\w+)\}")
FILE_PLACEHOLDERS = ("image", "loader")
USB_PLACEHOLDERS = ("usb_path", "usb_serial", "usb_bus", "usb_device")


def _ssh_name(text: str) -> str:
    if not re.fullmatch(r"[\w:][\w.:%@-]*", text):
        raise ValueError("must be a plain name or address, with no space and no leading -")
    return text


def _command(text: str) -> str:
    try:
        words = shlex.split(text)
    except ValueError as error:
        raise ValueError(f"is not a whole command: {str(error).lower()}") from None
    if operators := [word for word in words if re.fullmatch(r"\d?[&|;<>]+(&\d)?", word)]:
        raise ValueError(
            f"has {operators[0]}, but no shell reads it; write sh -c 'first \"$1\" && second' sh "
            "{image}"
        )
    known = (*FILE_PLACEHOLDERS, *USB_PLACEHOLDERS)
    if unknown := [name for name in PLACEHOLDER.findall(text) if name not in known]:
        raise ValueError(f"has {{{unknown[0]}}}, but the placeholders are {', '.join(known)}")
    return text


SshName = Annotated[Line, AfterValidator(_ssh_name)]
_Command = Annotated[Line, AfterValidator(_command)]


class FlashConfig(Table):
    host: SshName | None = None  # the dev host; without one, this computer
    user: SshName | None = None
    port: Port | None = None
    ssh_config: FilePath | None = None
    tool: _Command | None = None  # put before each command
    upload_dir: Line = "/tmp"
    loader_bin: Line | None = None
    loader_cmd: _Command | None = None
    full_image_cmd: _Command | None = None
    kernel_image_cmd: _Command | None = None
    enter: Annotated[Entry, AnyCase] | None = None
    usb_devices: Line = "/sys/bus/usb/devices"

    def command(self, part: Part) -> str | None:
        commands = {
            "loader": self.loader_cmd,
            "full": self.full_image_cmd,
            "kernel": self.kernel_image_cmd,
        }
        words = commands[part]
        return words and " ".join(filter(None, (self.tool, words)))

    @property
    def computer(self) -> str:
        """The same for each board whose USB cable ends there."""
        host = (self.host or "").rpartition("@")[2].lower()
        return "this computer" if host in ("", "localhost", "127.0.0.1", "::1") else host
