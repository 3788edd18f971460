"""Kept boots and `diagnose`: on a console that replays logs, and on the virtual board."""

import socket

import pytest

from tests.boots.logs import GOOD, KERNEL, LOADER, NO_ROOT, OOPS, line_of
from tests.support.labs import board_table, eventually
from tests.support.linux import BOOT_TIMEOUT_S, linux_board


@pytest.fixture
def replay(lab):
    """Gives a function that prints on the console of a board that never answers."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = f"tcp://127.0.0.1:{server.getsockname()[1]}"
        lab.write(board_table(console=address, linux=True, kept_boots=3, hang_timeout_s=1))
        lab.timeline()
        heard = bytearray()
        lab.bench.board(None).console.listeners.append(heard.extend)
        with server.accept()[0] as link:

            def say(text):
                data = text if isinstance(text, bytes) else text.replace("\n", "\r\n").encode()
                heard.clear()
                link.sendall(data)
                eventually(lambda: heard == data)
                lab.bench.board(None).console.settle()

            yield say


def texts(answer):
    return [event["text"] for event in answer.data["events"] if event["kind"] == "line"]


def findings(lab):
    return {finding["code"]: finding for finding in lab.diagnose().data["findings"]}


def test_each_boot_has_its_own_log_and_only_the_latest_are_kept(lab, replay):
    replay("".join(f"{LOADER}{KERNEL}serial {n}a\nserial {n}b\n" for n in range(1, 7)))
    assert [boot["number"] for boot in lab.read_boot(show="boots").data["boots"]] == [3, 4, 5, 6]
    assert texts(lab.timeline(pattern="serial .a")) == [f"serial {n}a" for n in (3, 4, 5, 6)]
    assert texts(lab.timeline(boot=0, pattern="serial")) == ["serial 6a", "serial 6b"]
    first = lab.timeline(boot=-2, pattern="serial", since=0, limit=1)
    rest = lab.timeline(boot=4, pattern="serial", since=first.data["cursor"])
    assert (texts(first), texts(rest), rest.data["more"]) == (["serial 4a"], ["serial 4b"], None)
    lab.refuses("no_such_boot", "timeline", boot=2)

    report = lab.read_boot(boot=5).data
    assert report["boots"][0]["ending"] == "silent"
    lines = (lab.folder / report["path"]).read_text().split("\n")
    assert all(stage["text"] in lines[stage["line"] - 1] for stage in report["stages"])
    assert (report["stages"][0]["line"], lines[-2]) == (1, "serial 5b")


def test_a_mark_can_begin_a_boot_and_empty_boots_push_none_out(lab, replay):
    replay("before\n")
    assert {lab.mark_timeline(label="try", new_boot=True).data["boot"] for _ in range(6)} == {2}
    cursor = lab.mark_timeline(label="now").data["cursor"]
    replay("after\n")
    assert (texts(lab.timeline(boot=1)), texts(lab.timeline(boot=2))) == (["before"], ["after"])
    assert texts(lab.timeline(since=cursor)) == ["after"]
    assert "mark: now" in lab.timeline().text


def test_a_loop_of_panics_is_told_with_its_cause(lab, replay):
    replay(2 * (LOADER + KERNEL + NO_ROOT) + LOADER)
    found = findings(lab)
    assert list(found)[:2] == ["reset_loop", "no_root_filesystem"]
    evidence = " ".join(found["no_root_filesystem"]["evidence"])
    assert "Cannot open root device" in evidence
    assert "root=/dev/mmcblk0p2" in evidence


@pytest.mark.parametrize(
    ("output", "code", "words"),
    [
        (LOADER + "Starting kernel ...\n", "boot_stopped", "stage handoff"),
        (
            LOADER + KERNEL + "[ 2.000000] Waiting for root device /dev/sda...\n",
            "waiting_for_root",
            "root",
        ),
        (LOADER.encode() + b"\x80\xf8x\xfe\x1e" * 99, "wrong_baud_rate", "baud"),
        (
            GOOD + "\n[ 9.000000] Kernel panic - not syncing: Attempted to kill init! "
            "exitcode=0x00007f00\n",
            "init_died",
            "exit status 127",
        ),
    ],
    ids=["handoff", "root", "baud", "init"],
)
def test_why_a_boot_got_no_further(lab, replay, output, code, words):
    replay(output)
    eventually(lambda: lab.bench.board(None).state_name in ("hung", "crashed"))
    found = findings(lab)
    assert list(found) == [code]
    assert words in found[code]["summary"]


@pytest.mark.parametrize(
    ("output", "code", "evidence"),
    [
        (f"{LOADER}Bad Linux ARM64 Image magic!\n=> ", "no_kernel_image", "Image magic"),
        (f"{LOADER}Bad data crc\nSCRIPT FAILED: continuing...\n=> ", "bad_boot_script", "crc"),
        (f"{LOADER}TFTP error: 'File not found' (1)\n=> ", "boot_stopped", "TFTP error"),
        (LOADER + KERNEL + GOOD, "silent_restart", "vdd_soc: enabled"),
        (
            f"{LOADER}{KERNEL}[ 2.000000] Failed to execute /init (error -8)\n"
            "[ 2.100000] Kernel panic - not syncing: No working init found.\n",
            "no_init",
            "error -8",
        ),
        (
            f"{LOADER}{KERNEL}{OOPS}[ 9.100000] Kernel panic - not syncing: Fatal exception\n",
            "oops",
            "sensor_probe < really_probe",
        ),
    ],
    ids=["kernel", "script", "any other", "restart", "init", "oops"],
)
def test_a_finding_quotes_the_line_that_gives_the_reason(lab, replay, output, code, evidence):
    replay(output)
    lab.bench.board(None).console.person_present = True  # so that no answer is waited for
    found = findings(lab)
    assert list(found) == [code]
    assert evidence in " ".join(found[code]["evidence"])


def test_the_echo_of_our_own_probing_is_not_a_sign_of_progress(lab, monkeypatch):
    monkeypatch.setattr("firmhand.ops.linux.diagnosis._STUCK_S", 5.0)
    with linux_board(
        powered=False, kernel_arguments="'rdinit=/no root=/dev/sda2 rootwait'"
    ) as board:
        lab.write(board_table(**board.settings))
        lab.timeline()
        board.power(True)
        board.wait_for("Waiting for root")
        eventually(lambda: lab.bench.board(None).linux.ear.quiet_s > 3.5)
        (found,) = findings(lab).values()
        assert found["code"] == "waiting_for_root"
        assert "root=/dev/sda2 rootwait" in found["evidence"][-1]
        assert b"^A" in board.output and "^A" not in lab.timeline().text


def test_a_console_that_cannot_be_reached(lab):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        lab.write(board_table(console=f"tcp://127.0.0.1:{unheard.getsockname()[1]}", linux=True))
        assert list(findings(lab)) == ["console_unreachable"]


def test_the_current_boot_becomes_the_reference_for_the_next(lab, replay):
    lab.refuses("bad_log", "learn_boot")
    replay(GOOD + "\n")
    lab.learn_boot()
    lab.mark_timeline(new_boot=True)
    changed = GOOD.replace("registered PHC device 0", "failed to attach PHY")
    replay(changed)
    departure = lab.read_boot().data["departure"]
    assert (departure["kind"], departure["line"]) == ("new", line_of(changed, "failed to"))
    assert list(findings(lab)) == ["departs_from_reference"]


def test_a_real_boot_is_healthy_until_a_real_panic(lab):
    with linux_board(powered=False) as board:
        lab.write(board_table(**board.settings))
        lab.allowed = {"write"}
        lab.timeline()
        board.power(True)
        assert lab.wait_for(state="login", timeout_s=BOOT_TIMEOUT_S).ok
        learned = {stage["name"]: stage["time_s"] for stage in lab.learn_boot().data["stages"]}
        assert learned["bootloader"] < learned["handoff"] <= learned["login"]

        lab.run_command(command="echo Kernel panic - not syncing: only words", timeout_s=60)
        assert lab.read_boot().data["crashes"] == []
        assert findings(lab) == {}

        lab.run_command(command="echo c > /proc/sysrq-trigger", timeout_s=60)
        eventually(lambda: "end Kernel panic" in lab.timeline().text)
        report = lab.read_boot().data
        (crash,) = report["crashes"]
        assert (report["state"], crash["kind"], crash["went_on"]) == ("crashed", "panic", False)
        assert crash["function"] == "sysrq_handle_crash"
        assert "write_sysrq_trigger" in " ".join(crash["call_trace"])
        assert list(findings(lab)) == ["sysrq_panic"]
