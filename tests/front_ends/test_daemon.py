"""One daemon for each project, shared by its clients."""

import json
import shutil
import socket
import stat
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from firmhand.client import Client, FirmhandError
from firmhand.daemon.server import Daemon
from tests.support.front_ends import cli
from tests.support.labs import disturbances, eventually


def exchange(project, *messages):
    endpoint = json.loads((project / ".firmhand/daemon.json").read_text())
    with (
        socket.create_connection(("127.0.0.1", endpoint["port"])) as link,
        link.makefile() as lines,
    ):
        replies = []
        for message in messages:
            link.sendall(message.replace("TOKEN", endpoint["token"]).encode() + b"\n")
            replies.append(json.loads(lines.readline()))
        return replies


def rpc(method, **params):
    return json.dumps({"jsonrpc": "2.0", "id": 7, "method": method, "params": params})


def test_clients_that_start_together_share_one_daemon_and_one_board(project, board):
    def work(number):
        with Client(project, allow=["write"]) as client:
            address, mark = 0x20008000 + 64 * number, bytes([number + 1] * 64).hex()
            client.write_memory(at=address, hex=mark)
            assert all(client.read_memory(at=address).data["hex"] == mark for _ in range(10))
            return client.status().data["pid"]

    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(work, range(4)))) == 1
    assert [action.kind for action in board.control.log()].count("power_up") == 1

    with (
        Client(project, allow=["write"]) as one,
        Client(project) as other,
        ThreadPoolExecutor() as pool,
    ):
        waiting = pool.submit(other.wait_for, pattern="you said hello", timeout_s=60)
        one.send_console(text="hello")
        assert waiting.result().ok
        with pytest.raises(FirmhandError, match="permission_needed"):
            other.send_console(text="hello")


def test_a_hung_probe_is_killed_and_recovered_while_status_answers(project, board):
    with Client(project, allow=["write"]) as client, ThreadPoolExecutor() as pool:
        daemon = psutil.Process(client.status().data["pid"])
        client.connect()
        (driver,) = daemon.children()
        board.control.inject(delay_s=0.02)
        reading = pool.submit(client.read_memory, at="0x08000000", length=0x20000)
        eventually(lambda: client.status().data["boards"][0]["busy_with"] == "read_memory")
        board.control.inject(hang=True, delay_s=0)
        assert "busy with `read_memory`" in client.status().text
        assert "ready" in client.timeline().text
        assert not reading.done()
        assert reading.exception().code == "probe_hung"
        assert not driver.is_running()
        board.control.clear()
        assert client.read_memory(at="greeting", length=5).data["hex"] == b"ready".hex()
    assert disturbances(board) == []


def test_a_long_call_becomes_a_job(project, board):
    with (
        Client(project, allow=["write"], job_after_s=0.2) as hasty,
        Client(project, allow=["write"]) as patient,
    ):
        job = hasty.wait_for(pattern="you said later", timeout_s=120).data["job"]
        assert patient.wait_for(job=job, timeout_s=0).data == {"job": job, "finished": False}
        patient.send_console(text="later")
        assert patient.wait_for(job=job).data["match"]["text"] == "you said later"


def test_a_flash_is_finished_when_its_client_is_killed(project, board):
    content = bytes(range(256)) * 64
    (project / "data.bin").write_bytes(content)
    board.control.inject(delay_s=0.002)
    with Client(project, allow=["flash"], job_after_s=0) as client:
        client.program_flash(image="data.bin", address=0x08010000)
    eventually(lambda: any(action.kind == "system_reset" for action in board.control.log()))
    cli(project, "daemon", "stop")
    assert board.control.peek(0x08010000, len(content)) == content
    assert board.control.state().core == "running"


def test_the_port_needs_the_token_and_the_same_version(project):
    cli(project, "status")
    assert stat.S_IMODE((project / ".firmhand/daemon.json").stat().st_mode) == 0o600
    for first in (rpc("status"), rpc("rpc.hello", token="wrong")):
        assert exchange(project, first)[0]["error"]["data"]["code"] == "bad_token"
    (old,) = exchange(project, rpc("rpc.hello", token="TOKEN", version="0.0.1"))
    assert "firmhand daemon stop" in old["error"]["message"]
    _, garbage, unknown, status = exchange(
        project, rpc("rpc.hello", token="TOKEN"), "[" * 100_000, rpc("statsu"), rpc("status")
    )
    assert (garbage["error"]["code"], unknown["error"]["code"]) == (-32600, -32601)
    assert (status["id"], status["result"]["ok"]) == (7, True)


def test_it_stays_for_a_client_and_then_exits(project):
    with ThreadPoolExecutor() as pool:
        running = pool.submit(Daemon(project, idle_exit_s=1).run)
        eventually((project / ".firmhand/daemon.json").exists)
        with Client(project) as client:
            client.status()
            assert Daemon(project).run() is False
            with pytest.raises(TimeoutError):
                running.result(1.5)
        assert running.result() is True
    assert not (project / ".firmhand/daemon.json").exists()


def test_it_exits_when_its_folder_is_cleaned_away(project):
    daemon = psutil.Process(json.loads(cli(project, "status", "--json").stdout)["pid"])
    shutil.rmtree(project / ".firmhand")
    eventually(lambda: not daemon.is_running() or daemon.status() == "zombie")
    assert cli(project, "status").returncode == 0


def test_a_daemon_that_cannot_start_says_why(project):
    (project / ".firmhand").mkdir()
    (project / ".firmhand/journal.sqlite").mkdir()
    run = cli(project, "status")
    assert run.returncode == 1
    assert "journal.sqlite cannot be used" in run.stderr


def test_a_fresh_daemon_lists_the_effects_of_operations_that_it_has_not_loaded(project):
    with Client(project) as client:
        assert "flash: erase_flash, program_flash" in client.status(show="policy").text
