"""Eight clients at once on two boards, through one real daemon."""

import contextlib
import gc
import json
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import anyio
import psutil
import pytest

from firmhand import system
from firmhand.client import Client, FirmhandError
from firmhand.client.connection import stop_daemon
from firmhand.config.loading import ProjectFiles
from firmhand.daemon.server import Daemon
from firmhand.firmware.faults import running
from firmhand.ops.policy.request import Caller
from tests.support.front_ends import cli, mcp_client
from tests.support.labs import board_table, eventually
from tests.support.sims import simulator
from tests.support.toolchain import build_firmware

BOARDS = ("left", "right")
SPARE_RAM, SPARE_FLASH = 0x20008000, 0x08030000
ROUNDS = 3


@pytest.fixture(scope="module")
def desk(tmp_path_factory):
    folder, elf = tmp_path_factory.mktemp("desk"), build_firmware("programs/worker.c", "stm32f103")
    with contextlib.ExitStack() as stack:
        sims = {name: stack.enter_context(simulator(elf=elf)) for name in BOARDS}
        tables = [board_table(name, sim, elf=elf) for name, sim in sims.items()]
        (folder / "firmhand.toml").write_text("\n".join(tables))
        stack.callback(stop_daemon, folder)
        yield folder, sims


def together(*works):
    start = threading.Barrier(len(works))

    def run(work):
        start.wait()
        return work()

    with ThreadPoolExecutor(len(works)) as pool:
        return list(pool.map(run, works))


def client(folder, **options):
    return Client(folder, allow="write,flash", **options)


def place_and_pattern(number, turn):
    return SPARE_RAM + 64 * (8 * turn + number), bytes([number + 1, turn + 1] * 8).hex()


def test_clients_that_come_together_start_one_daemon(project, monkeypatch):
    started, start = [], system.start_module
    monkeypatch.setattr(system, "start_module", lambda *a, **k: started.append(a) or start(*a, **k))

    def pid():
        with Client(project) as each:
            return each.status().data["pid"]

    assert len(set(together(*[pid] * 8))) == len(started) == 1


def test_every_client_gets_its_own_answers_and_nothing_is_done_twice(desk):
    folder, sims = desk
    stop_daemon(folder)
    for sim in sims.values():
        sim.control.clear_log()

    def python(number):
        on = {"board": BOARDS[number % 2]}
        with client(folder) as each:
            for turn in range(ROUNDS):
                at, pattern = place_and_pattern(number, turn)
                each.write_memory(at=at, hex=pattern, **on)
                assert each.read_memory(at=at, length=16, **on).data["hex"] == pattern
                each.mark_timeline(label=f"{number}.{turn}", **on)
                assert each.halt(**on).data["state"] == "halted"
                assert each.resume(**on).data["state"] == "running"
            return each.status().data["pid"]

    def command_line(number):
        (at, pattern), on = place_and_pattern(number, 0), ("--board", BOARDS[number % 2], "--json")
        written = cli(folder, "write-memory", at, "--hex", pattern, "--allow", "write", *on)
        assert json.loads(written.stdout)["address"] == at
        return json.loads(cli(folder, "status", "--json").stdout)["pid"]

    async def agent(number):
        (at, pattern), on = place_and_pattern(number, 0), {"board": BOARDS[number % 2]}
        async with mcp_client(folder, "--json", "--allow", "write") as session:
            await session.call_tool("write_memory", {"at": hex(at), "hex": pattern, **on})
            read = await session.call_tool("read_memory", {"at": hex(at), "length": 16, **on})
            assert read.structured_content["hex"] == pattern
            return (await session.call_tool("status", {})).structured_content["pid"]

    works = [lambda number=number: python(number) for number in range(6)]
    (pid,) = set(together(*works, lambda: command_line(6), lambda: anyio.run(agent, 7)))

    psutil.Process(pid).kill()  # what was acknowledged is in the file by now
    with client(folder) as reader:
        marks = reader.timeline(pattern=r"^mark: ").data["events"]
    turns = [(number, turn) for number in range(6) for turn in range(ROUNDS)]
    assert sorted(mark["text"] for mark in marks) == [f"mark: {n}.{turn}" for n, turn in turns]
    written = [[a.address for a in sim.control.log() if a.kind == "write"] for sim in sims.values()]
    for number, turn in [*turns, (6, 0), (7, 0)]:
        at, pattern = place_and_pattern(number, turn)
        assert [each.count(at) for each in written] == [number % 2 == 0, number % 2 == 1]
        assert sims[BOARDS[number % 2]].control.peek(at, 16).hex() == pattern


def test_clients_that_type_together_each_get_their_own_reply(desk):
    def talk(number):
        with client(desk[0]) as each:
            words = [f"from {number} comes {'line ' * 20}{turn}!" for turn in range(ROUNDS)]
            on = {"board": BOARDS[number % 2], "timeout_s": 30}
            replies = [each.send_console(text=text, expect="^answer .*!", **on) for text in words]
        heard = [reply.data["expect"]["match"]["text"].split(": ") for reply in replies]
        assert [text for _, text in heard] == words
        return [(on["board"], count) for count, _ in heard]

    counts = together(*[lambda number=number: talk(number) for number in range(8)])
    assert len(set().union(*counts)) == 8 * ROUNDS


def test_a_flash_holds_up_only_its_own_board_and_the_calls_behind_it_keep_their_order(desk):
    folder, sims = desk
    left, data = sims["left"].control, bytes(range(256)) * 32
    with client(folder) as each, ThreadPoolExecutor(8) as pool:
        each.connect(board="left")
        left.clear_log()
        left.inject(delay_s=0.5)
        flash = pool.submit(each.program_flash, hex=data.hex(), address=SPARE_FLASH, board="left")
        eventually(lambda: each.status(board="left").data["boards"][0]["busy_with"])
        places, writes = [SPARE_RAM + 0x1000 + 4 * number for number in range(6)], []
        for at in places:
            writes.append(pool.submit(each.write_memory, at=at, words=[at], board="left"))
            eventually(lambda at=at: each.timeline(pattern=f"{at}|{at:#x}").data["events"])
            each.read_memory(at="ticks", board="right")  # by when it has joined the queue

        each.set_breakpoint(at="tick", board="right")
        assert each.wait_for(state="halted", board="right", timeout_s=30).ok
        assert each.step(board="right").data["state"] == "halted"
        each.clear_breakpoints(board="right")
        assert each.resume(board="right").ok
        assert not flash.done()

        left.clear()
        assert all(call.result().ok for call in [flash, *writes])
    assert left.peek(SPARE_FLASH, len(data)) == data
    assert [a.address for a in left.log() if a.kind == "write" and a.address in places] == places


def test_an_idle_daemon_does_not_read_the_project_file(folder, monkeypatch):
    (folder / "firmhand.toml").write_text(board_table())
    reads, stamps, read, stamp = [], [], ProjectFiles.read, ProjectFiles.stamp
    monkeypatch.setattr(ProjectFiles, "read", lambda at: reads.append(at) or read(at))
    monkeypatch.setattr(ProjectFiles, "stamp", lambda at: stamps.append(at) or stamp(at))
    monkeypatch.setattr("firmhand.daemon.server._EDIT_POLL_S", 0.02)
    daemon = Daemon(folder)
    with ThreadPoolExecutor() as pool:
        pool.submit(daemon.run)
        eventually(lambda: len(stamps) > 20)
        daemon.stop()
    assert len(reads) <= 4


def test_calls_on_a_running_core_do_not_walk_its_code_again(lab, start_sim, monkeypatch):
    elf, walked, walk = build_firmware("programs/worker.c", "stm32f103"), [], running.never_returns
    monkeypatch.setattr(running, "never_returns", lambda c, pc: walked.append(pc) or walk(c, pc))
    lab.use(start_sim(elf=elf), elf=elf)
    for _ in range(20):
        lab.read_memory(at="ticks")
    assert 0 < len(walked) == len(set(walked))


def test_a_daemon_frees_cycles_that_python_would_leave(project, monkeypatch):
    monkeypatch.setattr("firmhand.daemon.garbage._EVERY_S", 0.02)
    monkeypatch.setattr("firmhand.daemon.garbage._SHARE_OF_TIME", 1)
    old = threading.Event()
    old.itself, is_alive = old, weakref.ref(old)
    gc.collect()  # which makes it old
    del old
    daemon = Daemon(project)
    with ThreadPoolExecutor() as pool, Client(project) as each:
        pool.submit(daemon.run)
        try:
            eventually((project / ".firmhand/daemon.json").exists)
            eventually(lambda: each.status() and is_alive() is None)
        finally:
            daemon.stop()


def test_passing_clients_do_not_cost_an_agent_its_news(lab):
    lab.write(board_table())
    lab.dispatcher.call("status", Caller("agent"))
    lab.bench.journal.add("dut", "core", "fault", "crashed: HardFault")
    for number in range(150):
        lab.dispatcher.call("status", Caller(f"script {number}"))
    assert "HardFault" in lab.dispatcher.call("status", Caller("agent")).text


def test_of_clients_that_claim_together_one_gets_the_board(desk):
    clients = [client(desk[0], name=f"agent {number}") for number in range(8)]

    def claim(each):
        try:
            return each.connect(board="left", claim="5m").ok
        except FirmhandError as error:
            assert error.code == "board_claimed"
            return False

    won = together(*[lambda each=each: claim(each) for each in clients])
    assert won.count(True) == 1
    clients[won.index(True)].connect(board="left", claim="0")
    for each in clients:
        each.close()
