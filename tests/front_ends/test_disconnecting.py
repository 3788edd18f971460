"""`disconnect` lasts until `connect`."""

import select
import socket

from firmhand.client import Client
from tests.support.front_ends import cli
from tests.support.instruments import instrument_table
from tests.support.labs import board_table


def test_what_disconnect_has_freed_stays_free_under_the_next_daemon(project):
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = f"tcp://127.0.0.1:{server.getsockname()[1]}"
        meter = instrument_table("meter", kind="scpi", address=address)
        (project / "firmhand.toml").write_text(board_table(console=address) + meter)
        with Client(project) as client:
            client.disconnect(board="dut")
            client.disconnect(instrument="meter")
        cli(project, "daemon", "stop")
        with Client(project) as client:
            assert client.status().text.count("disconnected, until `connect`") == 2
            client.timeline()
            assert not select.select([server], [], [], 0)[0]
            assert "console open" in client.connect(board="dut").text
        cli(project, "daemon", "stop")
        assert "dut: not connected" in cli(project, "status").stdout


def test_a_freed_instrument_stays_free_when_its_settings_change(lab):
    lab.write(instrument_table("meter", "scpi", "tcp://127.0.0.1:1"))
    lab.disconnect(instrument="meter")
    lab.write(instrument_table("meter", "scpi", "tcp://127.0.0.1:1", timeout_s=2))
    lab.refuses("disconnected", "read_instrument")
