"""The Linux board, its relay and its demo."""

import contextlib
import json
import os
import re
import socket
import subprocess
import sys
import tomllib
from urllib.parse import urlsplit

import psutil
import pytest

from firmhand.sim.linux.relay import Relay
from tests.support.front_ends import cli
from tests.support.labs import eventually
from tests.support.linux import CACHE, parts

COMMAND = [sys.executable, "-m", "firmhand.sim", "--board", "linux", "--json"]


def connect(url):
    return socket.create_connection(("127.0.0.1", urlsplit(url).port), 60)


@pytest.mark.parametrize(
    ("answers", "reply"),
    [
        ("frames", bytes.fromhex("a00201a3")),
        ("text", b"CH1: OFF\r\nCH2: ON\r\nCH3: OFF\r\nCH4: OFF\r\n"),
        ("never", b""),
    ],
)
def test_each_kind_of_relay_obeys_whole_frames_and_answers_its_own_way(answers, reply):
    with contextlib.closing(Relay(answers)) as relay, connect(relay.url) as client:
        client.sendall(bytes.fromhex("a00201a3 a0010100 a00205a7 ff"))
        client.shutdown(socket.SHUT_WR)
        assert client.makefile("rb").read() == reply
        assert relay.is_on == {1: False, 2: True, 3: False, 4: False}


def test_the_demo_boots_panics_and_recovers(tmp_path):
    parts()
    run = cli(tmp_path, "demo", "linux", env={**os.environ, "FIRMHAND_SIM_CACHE": str(CACHE)})
    assert run.returncode == 0, run.stdout + run.stderr
    story = ["booted to a shell", "| Linux ", "sim: crashed", "through SysRq", "load average"]
    assert re.search(".*".join(map(re.escape, story)), run.stdout, re.DOTALL), run.stdout


def test_no_child_outlives_the_command(tmp_path):
    parts()
    environment = {**os.environ, "FIRMHAND_SIM_CACHE": str(CACHE), "TMPDIR": str(tmp_path)}
    with subprocess.Popen(COMMAND, stdout=subprocess.PIPE, env=environment) as process:
        try:
            addresses = json.loads(process.stdout.readline())
            children = psutil.Process(process.pid).children(recursive=True)
            assert {"ser2net", "qemu-system-x86_64"} <= {child.name() for child in children}
        finally:
            process.kill()
    table = tomllib.loads(addresses["project_file"])["boards"]["sim"]
    assert table["console"] == addresses["console"]

    def is_alive(child):
        with contextlib.suppress(psutil.NoSuchProcess):
            return child.status() != psutil.STATUS_ZOMBIE

    eventually(lambda: not any(map(is_alive, children)))


def test_a_missing_program_gives_its_install_line(tmp_path):
    done = subprocess.run(COMMAND, env={"PATH": str(tmp_path)}, capture_output=True, text=True)
    assert done.returncode == 1
    assert "sudo apt-get install qemu-system-x86" in done.stderr
