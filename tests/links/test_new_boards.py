"""What `doctor` writes for a USB serial port. The list of ports is a stand-in."""

import fnmatch
import os
import re
import socket
import subprocess
import tty

import pytest
from serial.tools import list_ports
from serial.tools.list_ports_common import ListPortInfo

from firmhand.sim.qemu.process import guarded
from tests.support.labs import board_table, eventually
from tests.support.programs import need


@pytest.fixture
def plug(monkeypatch):
    ports = []
    monkeypatch.setattr(list_ports, "comports", lambda: ports)

    def plug(device, serial, location):
        port = ListPortInfo(device, skip_link_detection=True)
        port.vid, port.pid, port.serial_number, port.location = 0x1A86, 0x55D2, serial, location
        ports.append(port)

    return plug


def written(lab, name):
    return (lab.folder / ".firmhand" / name).read_text()


def test_only_unused_ports_get_a_rule_and_a_free_tcp_port(lab, plug):
    plug("/dev/ttyACM90", "A17", "1-4:1.0")
    plug("/dev/ttyACM91", "A17", "1-4:1.2")
    plug("/dev/ttyUSB90", None, "1-5")
    relay = {"reset": {"relay": "/dev/ttyUSB90"}, "power": {"relay": "tcp://127.0.0.1:2000"}}
    lab.write(board_table(console="/dev/ttyACM90", switches=relay))
    answer = lab.doctor()
    assert written(lab, "99-firmhand.rules") == (
        'SUBSYSTEM=="tty", ATTRS{idVendor}=="1a86", ATTRS{idProduct}=="55d2", '
        'ATTRS{serial}=="A17", ENV{ID_USB_INTERFACE_NUM}=="02", '
        'SYMLINK+="serial/by-alias/A17-if02"\n'
    )
    assert 'console = "tcp://127.0.0.1:2001"' in answer.text
    assert written(lab, "99-firmhand.rules") in answer.text
    assert written(lab, "ser2net.yaml").strip() in answer.text


def test_adapters_with_no_serial_number_of_their_own_are_told_by_socket(lab, plug):
    for number, serial in enumerate(["0001", "0001", None]):
        plug(f"/dev/ttyUSB9{number}", serial, f"1-2.{number}")
    lab.doctor(listen="192.0.2.7", baud=1_500_000)
    sockets = re.findall(r'KERNELS=="(.*?)"', written(lab, "99-firmhand.rules"))
    assert sockets == ["1-2.0", "1-2.1", "1-2.2"]
    assert ",192.0.2.7,2002\n" in written(lab, "ser2net.yaml")
    assert "1500000n81" in written(lab, "ser2net.yaml")
    lab.refuses("bad_argument", "doctor", listen="::1%a\nb: c")


def test_ser2net_serves_the_block_whatever_the_serial_number_holds(lab, plug, tmp_path):
    serial = 'A", RUN+="x\n*(é): #'
    plug("/dev/ttyACM90", serial, "1-4")
    lab.doctor()
    (rule,) = written(lab, "99-firmhand.rules").splitlines()
    values = dict(re.findall(r'([\w{}]+)[=+]="([^"]*)"', rule))
    assert len(values) == 6
    assert fnmatch.fnmatchcase(serial.encode(), values["ATTRS{serial}"].encode())

    device, port = os.openpty()
    tty.setraw(port)
    with socket.create_server(("127.0.0.1", 0)) as spare:
        address = spare.getsockname()
    block = written(lab, "ser2net.yaml").replace(f"/dev/{values['SYMLINK']}", os.ttyname(port))
    assert ",127.0.0.1,2000\n" in block
    (file := tmp_path / "ser2net.yaml").write_text(block.replace(",2000\n", f",{address[1]}\n"))
    command = guarded(need("ser2net"), "-n", "-u", "-c", str(file))
    with subprocess.Popen(command, stdin=subprocess.PIPE), socket.socket() as client:
        eventually(lambda: client.connect_ex(address) == 0)
        client.sendall(b"!")
        assert os.read(device, 1) == b"!"
    os.close(device)
    os.close(port)
