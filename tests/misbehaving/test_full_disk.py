"""No room on the disk. A limit on the daemon's file sizes stands in, since it binds root too."""

import contextlib
import resource
from types import SimpleNamespace

import pytest

from firmhand.client import Client, FirmhandError
from firmhand.client.connection import stop_daemon
from tests.misbehaving.daemons import a_relay, daemon_of, wired_to
from tests.support.front_ends import cli
from tests.support.labs import board_table, shell_firmware
from tests.support.shells import SHELLS, LocalConsole
from tests.support.sims import simulator
from tests.support.tidiness import traps_in

DBGMCU_CR = 0xE0042004
_, MOST = resource.getrlimit(resource.RLIMIT_FSIZE)


@pytest.fixture(scope="module")
def desk(tmp_path_factory):
    folder = tmp_path_factory.mktemp("full")
    with (
        simulator(elf=shell_firmware()) as sim,
        a_relay() as relay,
        contextlib.closing(LocalConsole(SHELLS["dash"], folder)) as console,
        Client(folder, allow=["write", "flash"]) as client,
    ):
        switches = {"maskrom": wired_to(relay, 1), "recovery": wired_to(relay, 2)}
        (folder / "firmhand.toml").write_text(
            board_table(sim=sim, elf=shell_firmware(), switches=switches)
            + board_table("linux", console=console.address, linux=True)
        )

        def call(operation, /, board="dut", **arguments):
            return client.call(operation, board=board, **arguments)

        try:
            call("connect")
            yield SimpleNamespace(folder=folder, sim=sim, relay=relay, client=client, call=call)
        finally:
            stop_daemon(folder)


@contextlib.contextmanager
def full(desk, room=0):
    daemon = daemon_of(desk.folder)
    daemon.rlimit(resource.RLIMIT_FSIZE, (room, MOST))
    try:
        yield
    finally:
        daemon.rlimit(resource.RLIMIT_FSIZE, (MOST, MOST))


def refused(desk, operation, /, **arguments):
    with pytest.raises(FirmhandError, match=r"^disk_full") as caught:
        desk.call(operation, **arguments)
    return caught.value


def test_console_lines_are_still_heard_and_each_answer_says_that_they_are_not_stored(desk):
    with full(desk):
        answer = desk.call("send_console", text="hello", expect="you said hello")
        assert answer.ok and "only in memory" in answer.text
        assert "disk_full" in desk.call("status").data["journal_problem"]
        ran = desk.call("run_command", board="linux", command="seq 5000; (exit 3)")
        assert ran.data["exit_status"] == 3 and "could not be saved" in ran.text
    answer = desk.call("timeline")
    assert "you said hello" in answer.text and "only in memory" not in answer.text


def test_a_relay_is_released_but_not_pressed(desk):
    desk.call("set_switch", name="maskrom", state="press")
    desk.call("set_switch", name="recovery", state="press")
    with full(desk):
        desk.call("set_switch", name="maskrom", state="release")
        error = refused(desk, "set_switch", name="maskrom", state="pulse")
        assert error.changed == "Nothing was changed."
        desk.call("set_switch", name="recovery", state="release")
    assert not any(desk.relay.is_on.values())


def test_run_control_goes_on_and_leaves_no_trap(desk):
    desk.call("set_breakpoint", at="main")
    with full(desk):
        desk.call("clear_breakpoints")
        refused(desk, "set_breakpoint", at="0x20008000")  # whose BKPT could not be undone
        desk.call("set_breakpoint", at="main")
        assert list(desk.folder.glob(".firmhand/undo-*"))
        desk.call("clear_breakpoints")
        assert "watchdogs are frozen" in desk.call("halt").text
        assert desk.call("reset").data["state"] == "running"
    assert (traps_in(desk.sim), desk.sim.control.peek(DBGMCU_CR, 4)) == ([], bytes(4))


def test_no_sector_is_erased_without_its_rescue_file(desk):
    before = desk.sim.control.peek(0x08000000, 2048)
    with full(desk, room=1000):
        error = refused(desk, "program_flash", hex="00112233", address=0x08000400)
    assert "rescue" in error.seen and "halted; flash is as it was" in error.changed
    assert desk.sim.control.peek(0x08000000, 2048) == before
    desk.call("resume")


def test_no_file_is_left_half_written(desk):
    export = {"at": "0x08000000", "length": 2000, "format": "bin", "path": "flash.bin"}
    settings = (desk.folder / "firmhand.toml").read_bytes()
    with full(desk, room=100):
        assert "flash.bin" in refused(desk, "read_memory", **export).seen
        refused(desk, "save_dump", label="first")
        assert refused(desk, "configure", baud=9600).changed == "Nothing was changed."
    assert (desk.folder / "firmhand.toml").read_bytes() == settings
    assert desk.call("read_memory", **export).ok
    assert not [path for path in (desk.folder / ".firmhand/dumps").rglob("*") if path.is_file()]


def test_a_daemon_that_has_no_room_to_start_or_to_log_says_so(folder):
    (folder / "firmhand.toml").touch()

    def no_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (0, MOST))

    assert cli(folder, "status", preexec_fn=no_room).stderr.startswith("disk_full")
    try:
        assert "damaged" not in Client(folder).status().text
    finally:
        stop_daemon(folder)
    assert (folder / ".firmhand/.gitignore").read_text() == "*\n"
