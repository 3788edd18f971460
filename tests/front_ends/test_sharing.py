"""People and agents on one board."""

import os
import subprocess

import pytest

from firmhand.cli.terminal import Screen
from firmhand.client import Client, FirmhandError
from tests.support.front_ends import FIRMHAND, cli, cli_at_terminal
from tests.support.labs import board_table, eventually


def read_until(terminal, wanted):
    shown = b""
    while wanted not in shown:
        shown += os.read(terminal, 4096)
    return shown


def test_a_person_types_while_logging_goes_on_and_agents_are_told(project, board):
    assert "terminal_needed" in cli(project, "terminal").stderr
    ours, theirs = os.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    with Client(project, allow=["write"]) as agent:
        assert agent.wait_for(pattern="> ").ok
        with subprocess.Popen([FIRMHAND, "terminal"], cwd=project, **streams) as person:
            try:
                read_until(ours, b"> ")
                os.write(ours, b"\x1b]52;c;aGk=\x07 \x03hello\n")
                assert b"you said ^[]52" in read_until(ours, b"\x03hello")
                assert "a person has the terminal" in agent.wait_for(pattern="hello").text
                assert "terminal_busy" in cli_at_terminal(project, "terminal")[1]
                os.write(ours, b"\x1d")
                assert person.wait(30) == 0
            finally:
                person.kill()
        eventually(lambda: "a person" not in agent.status().text)
        assert agent.send_console(text="mine again", expect="said mine").ok
    os.close(ours)
    os.close(theirs)


def test_a_denial_holds_at_the_terminal(project):
    (project / "firmhand.toml").write_text(board_table(console="/dev/none", deny="write"))
    status, shown = cli_at_terminal(project, "terminal")
    assert (status, "denied" in shown) == (1, True)


def test_command_strings_are_defused_across_reads():
    screen, said = Screen(), b"\x1b[31mred \x1b]0;title\x07 \xc2\x9d \xc2\xb5"
    shown = b"".join(screen.harmless(bytes([byte])) for byte in said)
    assert shown == b"\x1b[31mred ^[]0;title\x07 ^[ \xc2\xb5"


def test_a_claim_keeps_others_from_changing_the_board_until_it_ends(project, board):
    with Client(project, name="first") as first, Client(project) as second:
        assert "claimed by first until" in first.connect(claim="15m").text
        for refused in (second.halt, second.disconnect, lambda: second.configure(baud=9600)):
            with pytest.raises(FirmhandError, match="board_claimed"):
                refused()
        assert "claimed by first" in second.read_memory(at="loops").text
        assert first.halt().ok
        first.connect(claim=1)
        eventually(lambda: "claimed" not in second.status().text)
        assert second.connect(claim="1h").ok
        second.disconnect()
        assert first.connect().ok


def test_metrics_and_verbose(project, board):
    run = cli(project, "read-memory", "loops", "--verbose")
    assert " ms driver: read" in run.stderr
    assert " ms in all" in run.stderr
    assert " ms " not in cli(project, "read-memory", "0x60000000").stderr
    assert "2 calls, 1 failed, 0 pending" in cli(project, "status").stdout
