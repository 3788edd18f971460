"""run_command against real shells on a pseudo-terminal."""

import re
import threading
from pathlib import Path

import pytest

from firmhand.console.shell.protocol import CURSOR_QUERY, CURSOR_REPORT
from firmhand.journal.store import Filter
from firmhand.ops.policy.request import Caller
from tests.support.labs import eventually
from tests.support.shells import SHELLS, only_programs

PANIC = "[   12.345678] Kernel panic - not syncing: Attempted to kill init!"
CASES = [
    ("echo first", "first\n", 0),
    ("true", "", 0),
    ("echo a b | grep a | tr a-z A-Z", "A B\n", 0),
    ("echo out; echo err >&2; (exit 7)", "out\nerr\n", 7),
    ("exit 3", "", 3),
    ("exec echo replaced", "replaced\n", 0),
    ("set -e; false; echo not reached", "", 1),
    ("printf 'no newline'", "no newline", 0),
    ("printf '\\n\\n'", "\n\n", 0),
    *((f"echo {'x' * n}", "x" * n + "\n", 0) for n in (104, 127, 128, 300, 1500, 6000)),
    ("cat <<'E'\n$one `two`\n\tthree\nE", "$one `two`\n\tthree\n", 0),
    ("printf '%s' 'a\tb'", "a\tb", 0),
    (f"echo {'固件é' * 40}", "固件é" * 40 + "\n", 0),
    ("echo hi # it's a comment", "hi\n", 0),
    ("echo 'wow!' !! 100%s", "wow! !! 100%s\n", 0),
    ('echo $# "$1"', "0 \n", 0),
    ("printf '\\033[31mred\\033[6n\\r\\n\\001\\177'", "\x1b[31mred\x1b[6n\r\n\x01\x7f", 0),
    ("echo 'board:~# '; echo 'login: '; echo '@:1%1:@'", "board:~# \nlogin: \n@:1%1:@\n", 0),
    (f"echo '{PANIC}'; echo U-Boot 2024.01", f"{PANIC}\nU-Boot 2024.01\n", 0),
    ("cat", "", 0),
    ("sleep 20 & echo started", "started\n", 0),
    ("(sleep 20; :) & echo started", "started\n", 0),
    ("seq 5000", "".join(f"{n}\n" for n in range(1, 5001)), 0),
]


def run(lab, command, **arguments):
    data = lab.run_command(command=command, **arguments).data
    return data["output"], data["exit_status"]


def timeline(lab):
    return [event.text for event in lab.bench.journal.latest(Filter())][::-1]


@pytest.fixture(params=SHELLS)
def console(request, attach):
    return attach(SHELLS[request.param])


def test_commands_give_their_exact_output_and_status(lab, console, disk):
    before = sorted(disk.iterdir())
    for command, output, status in CASES:
        assert run(lab, command, timeout_s=15) == (output, status), command
    for broken in ("echo 'unbalanced", "if true; then", "no_such_program"):
        output, status = run(lab, broken)
        assert output
        assert status in (1, 2, 127)
    answer = lab.run_command(command="false")
    assert (answer.ok, answer.data["state"]) == (True, "active")
    assert answer.text == "exit status 1 (failed), no output\ndut: active"
    assert sorted(disk.iterdir()) == before
    assert lab.wait_for(event="fault", since=0, timeout_s=0).data["outcome"] == "timeout"


def test_the_directory_and_exported_variables_persist(lab, console, disk):
    (disk / "a b").mkdir()
    run(lab, "unset TERM; cd 'a b'; export ONE='it'\\''s\n$two' GONE=1; umask 027")
    assert run(lab, 'pwd; echo "$ONE" ${TERM-unset} $GONE; umask; unset GONE') == (
        f"{disk}/a b\nit's\n$two unset 1\n0027\n",
        0,
    )
    assert run(lab, "echo ${GONE-unset}; cd -") == (f"unset\n{disk}\n", 0)
    run(lab, "export PATH=/nowhere")
    assert run(lab, "echo $PATH") == ("/nowhere\n", 0)


@pytest.mark.parametrize("has_tools", [True, False])
@pytest.mark.parametrize("shell", ["busybox", "bash"])
def test_every_byte_arrives_with_or_without_base64_and_md5sum(lab, attach, disk, shell, has_tools):
    console = attach(SHELLS[shell], {} if has_tools else {"PATH": only_programs(disk, "cat")})
    (disk / "blob").write_bytes(blob := bytes(range(256)) * 3 + "固件".encode() * 99 + b"\0\0")
    if not has_tools:  # BusyBox finds its own applets without a PATH
        run(lab, "true")
        lab.send_console(text="_fh_64= _fh_md5=")
    data = lab.run_command(command="cat blob").data
    assert (lab.folder / data["path"]).read_bytes() == blob
    assert (b",.0102" in console.from_board.recorded) != has_tools


@pytest.mark.parametrize(
    "endless",
    [
        "while :; do sleep 1; done",
        "sh -c 'echo $$ > pid; trap \"\" INT; while :; do sleep 1; done'",
        "yes $(seq 20)",
    ],
)
def test_an_endless_command_is_stopped_and_the_next_one_runs(lab, console, disk, endless):
    answer = lab.run_command(command=f"echo begun; {endless}", timeout_s=1)
    assert (answer.ok, answer.data["outcome"], answer.data["exit_status"]) == (
        False,
        "timeout",
        None,
    )
    assert answer.data["output"].startswith("begun\n")
    assert run(lab, "echo next") == ("next\n", 0)
    if "pid" in endless:
        status = Path(f"/proc/{(disk / 'pid').read_text().strip()}/stat")
        eventually(lambda: not status.exists() or " Z " in status.read_text())


def test_long_output_goes_to_a_file_and_endless_output_is_bounded(lab, attach):
    attach(SHELLS["bash"])
    answer = lab.run_command(command="seq 200000; exit 4")
    whole = "".join(f"{n}\n" for n in range(1, 200_001))
    assert (answer.data["output"], answer.data["exit_status"]) == (whole[: 1 << 19], 4)
    assert (lab.folder / answer.data["path"]).read_text() == answer.data["output"]
    assert "past the limit" in answer.text
    assert "lines left out" in answer.text
    assert len(answer.text) < 2000


def test_the_timeline_shows_commands_and_output_but_no_framing(lab, console):
    run(lab, "true")
    since = lab.bench.journal.cursor
    run(lab, f"echo {'long ' * 60}| wc -w")
    run(lab, "(sleep 0.2; echo later) &")
    assert lab.wait_for(pattern="^.*later$").ok
    run(lab, "echo two")
    events = lab.timeline(sources=["console"], since=since).data["events"]
    said = [e["text"].removeprefix("board:~# ") for e in events if e["kind"] in ("line", "printed")]
    assert [text for text in said if text.strip()] == ["60", "later", "two"]
    assert "run: echo two" in timeline(lab)
    job = lab.dispatcher.start("run_command", {"command": "exit 3"}, Caller(allowed={"write"}))
    job.future.result()
    assert "running the command" in job.steps
    assert "run_command ended: exit status 3" in lab.timeline(sources="operation").text


@pytest.mark.parametrize("stamp", ["[   42.000001] ", ""])
def test_kernel_messages_stay_out_of_the_output_and_in_the_timeline(lab, console, stamp):
    run(lab, "true")
    console.bytes_at_once, done, carry, count = 61, threading.Event(), console.from_board.carry, 0

    def with_messages(data):
        nonlocal count
        if done.is_set() or console.from_board.count < count * 700 + start:
            return carry(data)
        count += 1
        return carry(data) + f"{stamp}usb 1-1: event {count}\r\n".encode()

    start = console.from_board.count
    console.from_board.carry = with_messages
    assert run(lab, "seq 900") == ("".join(f"{n}\n" for n in range(1, 901)), 0)
    done.set()
    heard = lambda: re.findall(r"1-1: event (\d+)", "\n".join(timeline(lab)))  # noqa: E731
    assert count > 5
    eventually(lambda: heard() == [str(n + 1) for n in range(count)], 9)


@pytest.mark.parametrize("mask", [0, 0x02], ids=["dropped", "flipped"])
@pytest.mark.parametrize("way", ["to_board", "from_board"])
@pytest.mark.parametrize("shell", ["busybox", "bash"])
def test_damage_at_any_position_changes_nothing(lab, attach, disk, shell, way, mask):
    console = attach(SHELLS[shell])
    direction, command = getattr(console, way), ". ./c"
    (disk / "c").write_text("echo >> runs; echo ok; exit 5")
    run(lab, command)
    before = direction.count
    run(lab, command)
    positions = range(direction.count - before)
    for position in positions:
        direction.damage(position, mask)
        assert run(lab, command) == ("ok\n", 5), position
        assert (disk / "runs").stat().st_size == position + 3
    assert len(positions) > 20
    assert sorted(each.name for each in disk.iterdir()) == [".hushlogin", "c", "runs"]


def test_a_prompt_that_asks_for_the_cursor_is_told_with_the_next_command(lab, attach):
    console = attach(SHELLS["busybox"])
    run(lab, "true")
    eventually(lambda: lab.bench.board(None).linux.ear.prompt_asks_for_cursor)
    before = console.to_board.count
    assert run(lab, "echo told") == ("told\n", 0)
    assert console.to_board.recorded[before:].startswith(f"{CURSOR_REPORT} _fh ".encode())


def test_a_program_that_asks_for_the_cursor_is_not_told(lab, attach):
    console = attach(SHELLS["bash"])
    run(lab, "true")
    console.say(b"\r\nmeasuring\x1b[999;999H" + CURSOR_QUERY)
    assert lab.wait_for(pattern="measuring", since=0).ok
    assert run(lab, "echo untold") == ("untold\n", 0)
    assert b"\x1b" not in console.to_board.recorded


def test_a_line_that_brings_one_byte_at_a_time(lab, console):
    console.bytes_at_once = 1
    assert run(lab, "echo 固件; exit 2") == ("固件\n", 2)


def test_a_command_outlives_the_link_and_runs_once(lab, console, disk):
    run(lab, "true")

    def cut_once_started():
        eventually((disk / "runs").exists)
        console.cut()

    (cutter := threading.Thread(target=cut_once_started)).start()
    assert run(lab, "echo >> runs; sleep 0.2; echo done") == ("done\n", 0)
    cutter.join()
    assert (disk / "runs").read_text() == "\n"
    assert any("the console is back" in text for text in timeline(lab))


def test_a_new_shell_is_noticed(lab, attach):
    attach(SHELLS["bash"])
    run(lab, "true")
    lab.send_console(text="busybox sh")
    assert run(lab, "echo ${BASH-other}") == ("other\n", 0)
