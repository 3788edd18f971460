"""`doctor` names what is missing, and the fix. USB is a stand-in under the real PyUSB."""

import errno
import os
import shlex
from types import SimpleNamespace

import libusb_package
import pytest
import usb.backend
import usb.core

from firmhand import system
from firmhand.bench.host import find_closed_probes
from firmhand.model.errors import FirmhandError
from firmhand.ops.host import needs as host_needs
from tests.support.front_ends import FIRMHAND
from tests.support.labs import board_table


def checks(lab):
    return {each["name"]: (each["verdict"], each["detail"]) for each in lab.doctor().data["checks"]}


class Descriptor(SimpleNamespace):
    def __getattr__(self, name):
        return 0


class Bus(usb.backend.IBackend):
    def __init__(self, refusals):
        self._refusals = refusals

    def enumerate_devices(self):
        return self._refusals

    def get_device_descriptor(self, ids):
        return Descriptor(idVendor=ids[0], idProduct=ids[1])

    def open_device(self, ids):
        raise self._refusals[ids]


def test_a_probe_that_cannot_be_opened_gets_its_fix(lab, monkeypatch, tmp_path):
    denied = usb.core.USBError("Access denied", -3, errno.EACCES)
    bus = {
        (0x0D28, 0x0204): denied,
        (0x046D, 0xC077): denied,  # a mouse
        (0x0483, 0x374B): NotImplementedError(),
        (0x1366, 0x0105): NotImplementedError(),  # which SEGGER's own driver serves
    }
    monkeypatch.setattr(libusb_package, "get_libusb1_backend", lambda: Bus(bus))
    assert [each.lacks for each in find_closed_probes()] == ["permission", "driver"]
    text = lab.doctor().text
    assert "ST-Link (USB 0483:374b) cannot be opened: it has no WinUSB driver" in text
    rule = shlex.split(text.partition("`echo ")[2].partition("`")[0])[0]
    assert rule.startswith('ATTRS{idVendor}=="0d28", ATTRS{idProduct}=="0204", ')
    assert "udev" not in system.how_to_open_probe(0x0D28, 0x0204, "darwin")


def test_a_port_of_another_group_names_that_group(lab, monkeypatch, tmp_path):
    (port := tmp_path / "ttyUSB0").touch()
    lab.write(board_table(console=port))
    monkeypatch.setattr(os, "access", lambda path, mode, **_: str(path) != str(port))  # as root
    monkeypatch.setattr(type(port), "group", lambda path: "uucp")
    verdict, detail = checks(lab)["dut console"]
    assert verdict == "failed" and "sudo usermod -aG uucp $USER" in detail


def test_missing_programs_and_packs_are_named(lab, monkeypatch, tmp_path):
    lab.write(
        board_table("a", chip="STM32G474RE", build={"command": "cd x && cmake --build b"}),
        board_table("b", probe="1", backend="jlink", build={"keil_project": "a.uvprojx"}),
        board_table("c", probe="2", backend="probe-rs", build={"command": ". env; west build"}),
    )
    monkeypatch.setenv("PATH", str(tmp_path))
    found = checks(lab)
    for name, verdict, fix in [
        ("a chip", "missing", "firmhand pack install STM32G474RE"),
        ("a build", "failed", "apt-get install cmake"),
        ("b probe", "failed", "segger.com"),
        ("b build", "failed", "Install Keil MDK"),
        ("c probe", "failed", "cargo install probe-rs-tools"),
        ("c build", "skipped", "build_project"),
        ("sigrok-cli", "missing", "apt-get install sigrok-cli"),
    ]:
        assert found[name][0] == verdict and fix in found[name][1], name
    for platform, fix in (("darwin", "brew install"), ("win32", "winget install")):
        assert fix in system.how_to_install("cmake", platform)


@pytest.mark.parametrize(
    ("file", "moved"),
    [(".mcp.json", "program"), (".mcp.json", "folder"), (".claude/settings.local.json", "program")],
)
def test_an_entry_that_points_nowhere_is_named_and_init_mends_it(init, folder, file, moved):
    init("--client", "claude")
    path, old = folder / file, FIRMHAND if moved == "program" else str(folder)
    path.write_text(path.read_text().replace(old, "/gone/firmhand"))
    with pytest.raises(FirmhandError, match="/gone/firmhand") as caught:
        host_needs.check_client(folder, "claude")
    assert "firmhand init --client claude" in caught.value.next_step
    init("--client", "claude")
    assert host_needs.check_client(folder, "claude") == f".mcp.json starts {FIRMHAND}"


def test_configure_words_a_build_and_a_gdb_server_truly(lab):
    text = lab.configure(chip="cortex_m", backend="gdb", probe="127.0.0.1:1", build="make").text
    assert 'build = {command = "make"}' in text
    assert "cannot flash" not in text and "if that server can flash" in text
    assert lab.configure(build="").text.endswith("no build")
