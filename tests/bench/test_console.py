"""The console's log, and waiting on it."""

import os
import socket
import termios

import pytest

from tests.support.labs import board_table, disturbances, eventually


@pytest.fixture
def device(lab):
    """A console on a pseudo-terminal; the test writes what the device says."""
    ours, theirs = os.openpty()
    lab.write(board_table(console=os.ttyname(theirs), baud=57600))
    lab.allowed = {"write"}
    lab.connect()
    yield ours
    lab.disconnect()
    os.close(ours)
    os.close(theirs)


def lines(lab, **arguments):
    events = lab.timeline(sources="console", **arguments).data["events"]
    return [event["text"] for event in events if event["kind"] == "line"]


def test_a_serial_port_is_logged_and_typed_at(lab, device):
    assert termios.tcgetattr(device)[4] == termios.B57600
    os.write(device, "温度 21\r\n\x1b[31mred\x1b[0m \x1b]0;title\x07\xff\nlogin: ".encode())
    assert lab.wait_for(pattern="login: $").data["match"]["text"] == "login: "
    assert lines(lab) == ["温度 21", "red \\x1b]0;title\\x07\xff", "login: "]
    prompt = lab.wait_for(pattern="login").data["cursor"]
    assert not lab.wait_for(pattern="login", since=prompt, timeout_s=0.1).ok
    lab.refuses("bad_argument", "wait_for", pattern="login", since=10_000)
    assert "raises DTR" in lab.timeline().text
    lab.send_console(text="root", ending="crlf")
    lab.send_console(hex="03 ff")
    assert os.read(device, 100) == b"root\r\n\x03\xff"


def test_a_wait_looks_back_to_the_last_change_and_no_further(lab, shell):
    lab.allowed = {"write"}
    assert lab.wait_for(pattern="^> $").ok
    assert "you said one" in lab.send_console(text="one", expect="said one").text
    assert lab.wait_for(pattern="said one", timeout_s=0).ok
    lab.send_console(text="two")
    found = lab.wait_for(pattern="you said [a-z]{3}")
    assert found.data["match"]["text"] == "you said two"
    missed = lab.wait_for(pattern="you said", since=found.data["cursor"], timeout_s=0.2)
    assert (missed.ok, missed.data["outcome"]) == (False, "timeout")
    lab.reset(into="halt")
    assert not lab.wait_for(pattern="ready|>", timeout_s=0.2).ok


def test_a_crash_ends_a_wait_without_a_halt(lab, shell):
    lab.allowed = {"write"}
    answer = lab.send_console(text="crash", expect="never", timeout_s=3600)
    assert (answer.ok, answer.data["state"]) == (False, "crashed")
    assert "diagnose" in answer.text
    assert lab.wait_for(state="crashed").ok
    assert lab.wait_for(pattern="never", timeout_s=3600).data["outcome"] == "crashed"
    assert disturbances(shell) == []


def test_a_reset_that_nobody_asked_for_is_news(lab, shell):
    lab.allowed = {"write"}
    lab.connect()
    sent = lab.send_console(text="reboot")
    waited = lab.wait_for(event="reset")
    assert "not by firmhand" in sent.text + waited.text
    assert "Earlier: the chip was reset" in lab.diagnose().text


def test_no_pattern_can_hang_a_wait(lab, device):
    os.write(device, b"a" * 4000 + b"!\n")
    assert lab.wait_for(pattern="!$").ok
    assert not lab.wait_for(pattern="^(a+)+$", timeout_s=0.1).ok
    assert lines(lab, pattern="^(a|aa)*$") == []
    lab.refuses("bad_pattern", "wait_for", pattern="((a{1000}){1000}){1000}")


def test_a_pattern_may_be_the_plain_text(lab, device):
    os.write(device, b"boot (ok) 1+1\n")
    assert lab.wait_for(pattern="boot (ok) 1+1").ok


def test_a_password_reaches_no_log(lab, shell):
    lab.allowed = {"write"}
    assert lab.send_console(text="login", expect="Password: ").ok
    answer = lab.send_console(text="hunter2", expect="welcome")
    assert answer.ok
    assert "hunter2" not in answer.text + lab.timeline().text


def test_paging_loses_and_repeats_nothing(lab, device):
    said = [f"line {number}" for number in range(700)]
    for line in said:
        os.write(device, f"{line}\n".encode())
    assert lab.wait_for(pattern="line 699$").ok
    eventually(lambda: lab.timeline(limit=1).data["events"][0]["cursor"])
    assert lines(lab, limit=3) == said[-3:]
    seen, page = [], {"cursor": 0, "more": "later"}
    while page["more"]:
        page = lab.timeline(since=page["cursor"], pattern="^line", limit=333).data
        seen += [event["text"] for event in page["events"]]
    assert seen == said
    assert "`console`" in lab.refuses("bad_argument", "timeline", sources=["consol"]).next_step


def test_a_tcp_console_comes_back_and_the_gap_is_told(lab):
    with socket.create_server(("127.0.0.1", 0)) as server:
        lab.write(board_table(console=f"tcp://127.0.0.1:{server.getsockname()[1]}"))
        lab.connect()
        with server.accept()[0] as first:
            first.sendall(b"before\nhalf")
        with server.accept()[0] as second:
            second.sendall(b"after\n")
            answer = lab.wait_for(pattern="after")
    assert "was lost" in answer.text
    assert lines(lab) == ["before", "half", "after"]


def test_waiting_on_a_console_that_cannot_open_fails_at_once(lab):
    lab.write(board_table(console="/dev/firmhand-no-such-port"))
    lab.refuses("console_unavailable", "wait_for", pattern="x", timeout_s=3600)
    lab.write(board_table(chip="cortex_m"))
    lab.refuses("no_console", "wait_for", pattern="x", timeout_s=3600)
