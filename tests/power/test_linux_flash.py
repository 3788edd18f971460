"""Flashing through a real sshd: onto the virtual board, and with a stand-in for a USB loader."""

import contextlib
import json
import shlex
import shutil
import socket
import sys

import pytest

from firmhand.bench.flasher.usb import dev_host
from firmhand.config.flasher import FlashConfig
from firmhand.model.errors import FirmhandError
from firmhand.sim.linux.relay import Relay
from tests.power.sshd import sshd
from tests.support.labs import board_table
from tests.support.linux import disk_image, linux_board

ODD_NAME = "-v2 固件 'a' \"b\" $(touch x);`id`&*{usb_path}.img"
TOOL = """
import json, pathlib, sys
files = [pathlib.Path(word).read_text() for word in sys.argv[1:] if word.startswith("/")]
with open(pathlib.Path(__file__).with_name("calls"), "a") as calls:
    print(json.dumps([sys.argv[1:], files]), file=calls)
print("Download 40%\\rDownload 100%", end="")
if "bad" in files:
    sys.exit("\\nDownload Firmware Fail")
"""


@pytest.fixture(scope="module")
def ssh(tmp_path_factory):
    with sshd(tmp_path_factory.mktemp("sshd")) as keys:
        yield keys


class Rockchip:
    """A board whose USB device appears in a stand-in for sysfs when it starts with its button held.
    Otherwise it prints a short boot."""

    def __init__(self, folder, ssh, stack):
        self.folder, self.sysfs, self.also_appears = folder, folder / "usb", None
        self.sysfs.mkdir()
        self.relay = stack.enter_context(contextlib.closing(Relay(changed=self._follow)))
        self._console = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        self._stack, self._client, self._number = stack, None, 1
        (folder / "tool.py").write_text(TOOL)
        self.flash = ssh | {
            "tool": shlex.join([sys.executable, str(folder / "tool.py")]),
            "full_image_cmd": "uf {image}",
            "upload_dir": str(folder / "up loads"),
            "usb_devices": str(self.sysfs),
        }

    def plug(self, path, vendor="2207", kind="00"):
        self._number += 1
        (self.sysfs / path).mkdir(exist_ok=True)
        values = {"busnum": 1, "devnum": self._number, "idProduct": "350e", "bDeviceClass": kind}
        for name, value in (values | {"idVendor": vendor}).items():
            (self.sysfs / path / name).write_text(f"{value}\n")

    def _follow(self, channel, on):
        if channel == 1 and on:
            shutil.rmtree(self.sysfs / "1-2.4", ignore_errors=True)
        elif channel == 1 and self.relay.is_on[2]:
            self.plug("1-2", vendor="05e3", kind="09")
            for path in filter(None, ["1-2.4", self.also_appears]):
                self.plug(path)
        elif channel == 1:
            self._client = self._client or self._stack.enter_context(self._console.accept()[0])
            self._client.sendall(b"U-Boot 2024.01\r\nStarting kernel ...\r\n\r\nrk login: ")

    def table(self, name="dut", **flash):
        switches = {
            switch: {"relay": self.relay.url, "channel": channel, "min_pulse_ms": 0}
            for switch, channel in (("reset", 1), ("maskrom", 2))
        }
        console = f"tcp://127.0.0.1:{self._console.getsockname()[1]}"
        return board_table(name, console=console, switches=switches, flash=self.flash | flash)

    @property
    def calls(self):
        log = self.folder / "calls"
        return [json.loads(line) for line in log.read_text().splitlines()] if log.exists() else []


@pytest.fixture
def rockchip(folder, ssh, lab, monkeypatch):
    monkeypatch.setattr("firmhand.ops.linux.flash._OWN_RESTART_S", 0.1)
    monkeypatch.setattr("firmhand.bench.linux.restarting._BUTTON_S", 0)
    (folder / "a.img").write_text("image")
    lab.allowed = {"flash", "host"}
    with contextlib.ExitStack() as stack:
        yield Rockchip(folder, ssh, stack)


NEIGHBOUR = {"full_image_cmd": "tool {image}", "host": "bench-pc"}
FULL = {"image": "a.img", "part": "full", "board": "dut"}


def test_a_disk_is_flashed_through_ssh_and_boots(ssh, lab, folder):
    disk_image(folder / "disk.img", hostname="second").rename(folder / ODD_NAME)
    with linux_board(powered=False) as board:
        command = f"dd if={{image}} of={board.disk} bs=1M conv=notrunc status=progress"
        flash = ssh | {"full_image_cmd": command, "enter": "off", "upload_dir": folder / "up"}
        lab.write(board_table(**board.settings, flash=flash))
        arguments = {"image": ODD_NAME, "part": "full", "expect": "second login:"}
        assert "`host`" in lab.refuses("permission_needed", "program_flash", **arguments).seen
        lab.allowed = {"host"}
        assert "`flash`" in lab.refuses("permission_needed", "program_flash", **arguments).seen
        assert not (folder / "up").exists()
        lab.allowed = {"host", "flash", "write"}
        answer = lab.program_flash(**arguments)
        assert answer.ok and answer.data["state"] == "active", answer.text
        assert lab.run_command(command="hostname").data["output"] == "second\n"
    assert not list((folder / "up").iterdir())


def test_only_the_device_that_appeared_is_flashed_after_its_loader(rockchip, lab, folder):
    (folder / ODD_NAME).write_text("kernel")
    (folder / "mini.bin").write_text("loader")
    rockchip.plug("1-1")
    commands = {"loader_cmd": "-s {usb_path} db {loader}", "loader_bin": "mini.bin"}
    commands["kernel_image_cmd"] = "-s {usb_path} di -k {image}"
    lab.write(rockchip.table(**commands), board_table("other", flash=NEIGHBOUR))
    arguments = {"image": ODD_NAME, "part": "kernel", "board": "dut"}
    assert "restart the board into maskrom" in lab.plan_flash(**arguments).text
    assert not (folder / "up loads").exists()
    answer = lab.program_flash(**arguments)
    assert answer.ok and "2207:350e at 1-2.4" in answer.text, answer.text
    (loader, loaded), (kernel, written) = rockchip.calls
    assert (loader[:3], loaded) == (["-s", "1-2.4", "db"], ["loader"])
    assert (kernel[:-1], written) == (["-s", "1-2.4", "di", "-k"], ["kernel"])
    assert kernel[-1].endswith(f"/{ODD_NAME}")


def test_a_command_that_cannot_choose_among_boards_is_not_run(rockchip, lab):
    lab.write(rockchip.table(), board_table("other", flash=NEIGHBOUR))
    assert "also has other" in lab.refuses("which_device", "plan_flash", **FULL).seen
    lab.write(rockchip.table())
    rockchip.plug("1-1")  # of some other project
    assert "at 1-1" in lab.refuses("which_device", "program_flash", **FULL).seen
    lab.write(rockchip.table(full_image_cmd="-s {usb_serial} {image}"))
    assert "no serial" in lab.refuses("which_device", "program_flash", **FULL).seen
    rockchip.also_appears = "1-3"
    assert "Several" in lab.refuses("which_device", "program_flash", **FULL).seen
    assert not rockchip.calls and not any(rockchip.relay.is_on.values())


def test_a_tool_that_fails_is_quoted_and_its_upload_removed(rockchip, lab, folder):
    (folder / "a.img").write_text("bad")
    lab.write(rockchip.table())
    error = lab.refuses("flash_failed", "program_flash", **FULL)
    assert "Download Firmware Fail" in error.seen and "partly written" in error.changed
    assert not list((folder / "up loads").iterdir())


def test_recovery_is_confirmed_by_the_device_that_appears(rockchip, lab):
    lab.write(rockchip.table().replace("maskrom", "recovery"))
    answer = lab.reset(into="recovery")
    assert answer.data["confirmed"] and "at 1-2.4 appeared" in answer.text


def test_without_a_dev_host_the_tool_runs_here_with_progress(rockchip, lab, folder, monkeypatch):
    progress = []
    monkeypatch.setattr("firmhand.ops.jobs.Job.report", lambda _, *step: progress.append(step))
    del rockchip.flash["host"]
    lab.write(rockchip.table())
    assert lab.program_flash(**FULL).ok
    assert rockchip.calls == [[["uf", str(folder / "a.img")], ["image"]]]
    assert ("flashing", 0.4) in progress


def test_what_is_unclear_or_risky_is_refused_before_the_board_is_touched(rockchip, lab, folder):
    lab.write(rockchip.table(loader_cmd="ul {loader}", kernel_image_cmd="sh -c 'cat {image}'"))
    assert "loader, full, kernel" in str(lab.refuses("which_part", "program_flash", image="a.img"))
    asked = lab.refuses("permission_needed", "program_flash", image="a.img", part="loader")
    assert "`unchecked`" in asked.seen
    lab.refuses("bad_config", "program_flash", image="a.img", part="kernel")
    lab.refuses("bad_image", "program_flash", image="missing.img", part="full")
    lab.write(rockchip.table(user="nobody-at-all"))
    assert "denied" in lab.refuses("dev_host_unavailable", "program_flash", **FULL).seen
    assert not lab.timeline(sources="switch").data["events"]


def test_an_upload_that_differs_from_the_approved_file_is_refused(ssh, folder):
    host = dev_host(FlashConfig(**ssh), folder)
    with host.scratch_folder(str(folder)) as place, pytest.raises(FirmhandError, match="SHA-256"):
        host.upload([b"changed"], place / "a.img", "0" * 64)
