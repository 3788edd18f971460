"""Switches and the `host` effect, on stand-ins for the relays and PDUs."""

import contextlib
import json
import os
import signal
import socket
import time

import pytest

from firmhand.model.errors import FirmhandError
from firmhand.ops.policy.request import Caller
from firmhand.sim.linux.relay import Relay
from tests.power.pdus import PASSWORD, pdu
from tests.support.front_ends import cli, cli_at_terminal
from tests.support.labs import board_table, eventually

COMMANDS = {"on_command": "echo on >> log", "off_command": "echo off >> log", "min_pulse_ms": 0}


@pytest.fixture
def start_relay():
    with contextlib.ExitStack() as stack:

        def start(answers="frames"):
            changes = []
            relay = Relay(answers, lambda *change: changes.append((*change, time.monotonic())))
            relay.changes = changes
            return stack.enter_context(contextlib.closing(relay))

        yield start


@pytest.fixture
def relay(start_relay, home):
    return start_relay()


def on(relay, channel=1, **more):
    return {"relay": relay.url, "channel": channel, "min_pulse_ms": 0, **more}


def say_yes(lab, operation, **arguments):
    asked = lab.refuses("permission_needed", operation, **arguments).details
    return asked["question"], lab.call(operation, answer=asked["token"], **arguments)


@pytest.mark.parametrize(("answers", "read"), [("frames", True), ("text", True), ("never", False)])
def test_each_kind_of_relay_is_pressed_and_released(start_relay, lab, answers, read):
    relay = start_relay(answers)
    lab.write(board_table(switches={"maskrom": on(relay, 3)}))
    assert lab.set_switch(name="MASKROM", state="press").data["read_back"] is read
    assert relay.is_on == {1: False, 2: False, 3: True, 4: False}
    assert ("unsupported" in lab.set_switch(name="maskrom", state="release").text) is not read
    assert not any(relay.is_on.values())


def test_a_button_stays_down_for_its_minimum_pulse_however_it_is_released(relay, lab):
    lab.write(board_table(switches={"reset": on(relay, min_pulse_ms=600)}))
    lab.set_switch(name="reset", state="pulse")
    lab.set_switch(name="reset", state="press")
    lab.set_switch(name="reset", state="release")
    times = [when for _, _, when in relay.changes]
    assert [state for _, state, _ in relay.changes] == [True, False, True, False]
    assert min(times[1] - times[0], times[3] - times[2]) >= 0.6


def test_inverted_power_and_a_relay_that_two_boards_use_at_once(relay, lab):
    lab.write(
        board_table("a", switches={"power": on(relay, 1, inverted=True)}),
        board_table("b", switches={"power": on(relay, 2)}),
    )
    orders = [{"name": "power", "state": "off", "board": "a"}]
    orders.append({"name": "power", "state": "on", "board": "b"})
    for job in [lab.dispatcher.start("set_switch", each, Caller()) for each in orders]:
        assert job.future.result().data["read_back"]
    assert relay.is_on[1] and relay.is_on[2]
    assert "power is off" in lab.set_switch(name="power", state="read", board="a").text
    lab.refuses("bad_argument", "set_switch", name="power", state="press", board="a")
    assert "`power`" in str(
        lab.refuses("no_switch", "set_switch", name="powr", state="on", board="a")
    )


def test_a_cancelled_pulse_is_released(relay, lab):
    lab.write(board_table(switches={"reset": on(relay, min_pulse_ms=100_000)}))
    job = lab.dispatcher.start("set_switch", {"name": "reset", "state": "pulse"}, Caller())
    eventually(lambda: relay.is_on[1])
    job.cancelled.set()
    assert job.future.exception().code == "cancelled"
    assert not relay.is_on[1]


def test_the_next_daemon_releases_a_button_but_leaves_power_that_was_switched_off(relay, project):
    switches = {"reset": on(relay, 1), "power": on(relay, 2)}
    (project / "firmhand.toml").write_text(board_table(switches=switches))
    relay.set(2, True)
    assert cli(project, "set-switch", "power", "off").returncode == 0
    assert cli(project, "set-switch", "reset", "press").returncode == 0
    os.kill(json.loads((project / ".firmhand/daemon.json").read_text())["pid"], signal.SIGKILL)
    assert relay.is_on[1]
    eventually(lambda: cli(project, "status").returncode == 0)
    eventually(lambda: not relay.is_on[1])
    assert not relay.is_on[2]


def test_a_relay_that_is_not_there_or_hangs_up_is_an_error(lab):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unused.getsockname()[1]}"
        lab.write(board_table(switches={"reset": {"relay": address}}))
        error = lab.refuses("switch_unavailable", "set_switch", name="reset", state="pulse")
    assert "relay" in error.seen and error.changed == "Nothing was changed."


@pytest.mark.parametrize("make", ["shelly", "shelly-gen2", "tasmota", "gude", "digital-loggers"])
def test_a_pdu_is_switched_and_read_back_and_its_password_is_kept(lab, monkeypatch, make):
    with pdu(make) as server:
        outlet = {"pdu": make, "url": server.url, "channel": 2, "password_env": "PDU_PASSWORD"}
        lab.write(board_table(switches={"power": outlet, "far": {**outlet, "channel": 3}}))
        power_on = {"name": "power", "state": "on"}
        said = [lab.refuses("switch_unavailable", "set_switch", **power_on)]
        assert "PDU_PASSWORD" in said[0].seen
        monkeypatch.setenv("PDU_PASSWORD", "s3cret but wrong")
        said.append(lab.refuses("switch_unavailable", "set_switch", **power_on))
        monkeypatch.setenv("PDU_PASSWORD", PASSWORD)
        assert lab.set_switch(**power_on).data["read_back"]
        assert server.outlets == [False, True]
        said.append(lab.refuses("switch_failed", "set_switch", name="far", state="read"))
        server.is_stuck = True
        said.append(lab.refuses("switch_failed", "set_switch", name="power", state="off"))
        assert "says that it is on" in said[-1].seen
    assert "s3cret" not in f"{list(map(str, said))} {lab.timeline().text}"


def test_plain_urls_are_switched_with_no_read_back(lab, monkeypatch):
    monkeypatch.setenv("PDU_PASSWORD", PASSWORD)
    with pdu("plain") as server:
        urls = {f"{state}_url": f"{server.url}/relay/0?turn={state}" for state in ("on", "off")}
        lab.write(board_table(switches={"power": {**urls, "password_env": "PDU_PASSWORD"}}))
        assert not lab.set_switch(name="power", state="on").data["read_back"]
        assert server.outlets == [True, False]


def test_a_command_is_asked_about_when_it_is_new_or_changed(lab, folder):
    pulse = {"name": "reset", "state": "pulse"}
    lab.write(board_table(switches={"reset": COMMANDS}))
    assert "firmhand allow host" in str(lab.refuses("permission_needed", "set_switch", **pulse))
    assert not (folder / "log").exists()
    assert "echo off >> log" in say_yes(lab, "set_switch", **pulse)[0]
    lab.set_switch(**pulse)
    assert (folder / "log").read_text().split() == ["on", "off"] * 2

    lab.write(board_table(switches={"reset": {**COMMANDS, "on_command": "echo new >> log"}}))
    lab.allowed = {"host"}
    lab.set_switch(**pulse)
    lab.allowed = set()
    asked = lab.refuses("permission_needed", "set_switch", **pulse).details["question"]
    assert "echo new" in asked and "echo off" not in asked

    lab.write(board_table(switches={"reset": COMMANDS}, deny="host"))
    lab.refuses("denied", "set_switch", **pulse)


def test_allow_host_accepts_the_present_texts_until_it_is_revoked(project):
    (project / "firmhand.toml").write_text(board_table(switches={"reset": COMMANDS}))
    assert "terminal_needed" in cli(project, "allow", "host").stderr
    assert "host for dut: echo on >> log" in cli_at_terminal(project, "allow", "host")[1]
    assert cli(project, "set-switch", "reset", "pulse").returncode == 0
    cli(project, "allow", "--revoke")
    assert cli(project, "set-switch", "reset", "pulse").returncode != 0


def test_a_press_that_fails_is_quoted_and_released(lab, folder):
    lab.write(board_table(switches={"reset": {**COMMANDS, "on_command": "echo no gpio; exit 3"}}))
    lab.allowed = {"host"}
    error = lab.refuses("switch_failed", "set_switch", name="reset", state="pulse")
    assert 'status 3, saying "no gpio"' in error.seen
    assert (folder / "log").read_text() == "off\n"


def test_limits_follow_a_switch_to_every_board_that_names_it(relay, lab):
    switches = {"power": on(relay)}
    lab.write(
        board_table("robot", switches=switches, actuators=True), board_table(switches=switches)
    )
    lab.refuses("permission_needed", "set_switch", name="power", state="on", board="dut")
    assert not relay.is_on[1]
    assert "actuators" in say_yes(lab, "set_switch", name="power", state="on", board="robot")[0]
    assert relay.is_on[1]


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"switches": {"reset": {"channel": 1}}}, "exactly one of"),
        ({"switches": {"power": {"pdu": "gude", "url": "http://a:b@127.0.0.1"}}}, "password_env"),
        ({"flash": {"host": "-oProxyCommand=x"}}, "leading -"),
        ({"flash": {"full_image_cmd": "uf {imge}"}}, "placeholders are"),
        ({"flash": {"full_image_cmd": "uf {image} && rd"}}, "no shell reads it"),
    ],
)
def test_a_wrong_table_is_refused_with_its_cause(lab, settings, cause):
    lab.write(board_table(**settings))
    with pytest.raises(FirmhandError, match=cause):
        lab.set_switch(name="reset", state="read")
