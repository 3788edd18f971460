"""The daemon or a client killed or suspended, and .firmhand/ deleted, in the middle of work."""

import contextlib
import shutil
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import anyio
import psutil
import pytest

from firmhand.client import Client, FirmhandError
from firmhand.client.connection import stop_daemon
from tests.misbehaving.daemons import LONG_MS, a_relay, daemon_of, has_ended, kill, wired_to
from tests.support.front_ends import mcp_client
from tests.support.labs import board_table, eventually, shell_firmware
from tests.support.shells import SHELLS, LocalConsole
from tests.support.tidiness import traps_in

DBGMCU_CR = 0xE0042004


@pytest.fixture
def relay():
    with a_relay() as relay:
        yield relay


@pytest.fixture
def client(folder, relay):
    with Client(folder, allow=["write", "flash", "host"]) as client:
        yield client
    stop_daemon(folder)


def test_the_first_answer_after_a_kill_has_undone_it_all_and_says_so(folder, relay, client):
    with contextlib.closing(LocalConsole(SHELLS["dash"], folder)) as console:
        (folder / "firmhand.toml").write_text(
            board_table("cycled", switches={"power": wired_to(relay, 1, LONG_MS)})
            + board_table("built", build={"command": "touch building; sleep 600"})
            + board_table("linux", console=console.address, linux=True)
        )
        relay.set(1, True)
        mark = client.mark_timeline(label="acknowledged", board="built").data["cursor"]
        command = "echo ran >> runs; until [ -e go ]; do sleep 0.1; done"
        with ThreadPoolExecutor() as pool:
            calls = [
                pool.submit(client.set_switch, board="cycled", name="power", state="pulse"),
                pool.submit(client.build_project, board="built"),
                pool.submit(client.run_command, board="linux", command=command, timeout_s=500),
                pool.submit(client.wait_for, board="linux", pattern="never", timeout_s=500),
            ]
            eventually(lambda: (folder / "runs").exists() and (folder / "building").exists())
            eventually(lambda: not relay.is_on[1] and len(daemon_of(folder).children()) == 2)
            children = kill(folder)
        assert {call.exception().code for call in calls} == {"daemon_lost"}
        (folder / "go").touch()

        answer = client.status()
        assert relay.is_on[1]
        assert "the last daemon was killed" in answer.text
        eventually(lambda: all(map(has_ended, children)))
        assert "killed" not in client.status().text
        assert client.timeline(since=mark - 1).data["events"][0]["text"] == "mark: acknowledged"
        assert client.run_command(board="linux", command="cat runs").data["output"] == "ran\n"


def test_a_kill_amid_a_flash_lets_the_driver_finish_and_leaves_no_trap(folder, start_sim, client):
    sim, content = start_sim(elf=shell_firmware()), bytes(range(256)) * 64
    (folder / "firmhand.toml").write_text(board_table(sim=sim, elf=shell_firmware()))
    (folder / "data.bin").write_bytes(content)
    client.set_breakpoint(at="main")
    sim.control.inject(delay_s=0.02)
    with ThreadPoolExecutor() as pool:
        flash = pool.submit(client.program_flash, image="data.bin", address=0x08010000)
        eventually(lambda: sim.control.peek(0x08010000, 4) == content[:4], 120)
        children = kill(folder)
    assert flash.exception().changed == "The outcome is unknown."
    sim.control.inject(delay_s=0.005)
    client.timeline()
    assert all(map(has_ended, children))
    assert sim.control.peek(0x08010000, len(content)) == content
    sim.control.clear()
    assert client.reset().data["state"] == "running"
    assert (traps_in(sim), sim.control.peek(DBGMCU_CR, 4)) == ([], bytes(4))


def test_a_flashing_tool_finishes_though_nobody_is_left_to_hear_it(tmp_path):
    tool = "until [ -e go ]; do sleep 0.1; done; seq 100000 && touch finished"
    code = f"from firmhand.drivers.programs import run_program; run_program({tool!r}, '.', 120)"
    with subprocess.Popen([sys.executable, "-c", code], cwd=tmp_path) as owner:
        children = psutil.Process(owner.pid).children
        eventually(lambda: any("firmhand.drivers.guard" in each.cmdline() for each in children()))
        left = children()
        owner.kill()
    (tmp_path / "go").touch()
    eventually(lambda: all(map(has_ended, left)))
    assert (tmp_path / "finished").exists()


def test_stopping_a_killed_daemon_releases_its_relay_even_with_no_journal(folder, relay, client):
    (folder / "firmhand.toml").write_text(board_table(switches={"reset": wired_to(relay, 1)}))
    client.set_switch(name="reset", state="press")
    kill(folder)
    journal = folder / ".firmhand/journal.sqlite"
    with contextlib.closing(sqlite3.connect(journal)) as database:
        database.execute("PRAGMA user_version = 99")
    with pytest.raises(FirmhandError, match="has format 99"):
        stop_daemon(folder)
    assert not relay.is_on[1]
    (folder / ".firmhand/daemon.json").unlink()


def test_a_suspended_daemon_is_named_and_makes_no_late_call(folder, relay, client):
    (folder / "firmhand.toml").write_text(board_table(switches={"fan": wired_to(relay, 1)}))
    client.status()
    (daemon := daemon_of(folder)).suspend()
    try:
        eventually(lambda: daemon.status() == psutil.STATUS_STOPPED)  # a signal takes its time
        with pytest.raises(FirmhandError, match=rf"daemon_hung: .*{daemon.pid}.* is unknown"):
            client.set_switch(name="fan", state="on")
        assert stop_daemon(folder)
    finally:
        with contextlib.suppress(psutil.NoSuchProcess):
            daemon.resume()
    eventually(lambda: has_ended(daemon))
    with contextlib.closing(sqlite3.connect(folder / ".firmhand/journal.sqlite")) as journal:
        assert journal.execute("SELECT text FROM events").fetchall() == []
    assert not relay.is_on[1]


@pytest.mark.anyio
async def test_a_killed_mcp_server_gives_up_its_pulse_and_its_claim(folder, relay, client):
    with contextlib.closing(LocalConsole(["cat"], folder)) as console:
        switches = {"reset": wired_to(relay, 1, LONG_MS), "fan": wired_to(relay, 2)}
        (folder / "firmhand.toml").write_text(
            board_table(console=console.address, switches=switches)
        )
        client.status()
        before = set(psutil.Process().children())
        async with mcp_client(folder) as agent, anyio.create_task_group() as tasks:
            (server,) = set(psutil.Process().children()) - before
            await agent.call_tool("connect", {"claim": "1h"})
            tasks.start_soon(agent.call_tool, "set_switch", {"name": "reset", "state": "pulse"})
            await anyio.to_thread.run_sync(eventually, lambda: relay.is_on[1])
            assert "claimed by" in client.status().text
            server.kill()
            tasks.cancel_scope.cancel()
        eventually(lambda: not relay.is_on[1] and has_ended(server))
        assert client.set_switch(name="fan", state="on").ok


def test_the_next_daemon_waits_for_one_whose_folder_was_cleaned_away(folder, relay, client):
    slow = {"on_command": "touch down", "off_command": "sleep 3; echo up >> ups; rm -f down"}
    (folder / "firmhand.toml").write_text(board_table(switches={"reset": slow}))
    client.set_switch(name="reset", state="press")
    endpoint = folder / ".firmhand/daemon.json"
    listed = endpoint.read_bytes()
    endpoint.write_bytes(b"\xff" * len(listed))
    eventually(lambda: endpoint.read_bytes() == listed)

    (folder / ".firmhand").rename(folder / "cleaned")
    shutil.rmtree(folder / "cleaned")
    with Client(folder) as another:
        assert ".firmhand/ were deleted" in another.status().text
    assert not (folder / "down").exists()
    assert (folder / "ups").read_text() == "up\n"
