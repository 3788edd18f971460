"""States, logins and the policy, with a script on a terminal in the place of getty and a kernel."""

import random
import threading

import pytest

from firmhand.console.shell.risks import effect_of
from firmhand.journal.store import Filter
from tests.support.labs import eventually
from tests.support.shells import SHELLS

PASSWORD = "open sesame"
SILENT = ["sh", "-c", "stty -echo; exec sleep 600"]
BOOT = "U-Boot 2024.01 (Jan 01 2024)\nStarting kernel ...\n[    0.000000] Linux version 6.1.0\n"
PANIC = "[    2.000000] Kernel panic - not syncing: VFS: Unable to mount root fs\n"


def getty(prompt="board login: ", password=PASSWORD):
    """It echoes the password, as some boards do."""
    check = f'printf "Password: "; read -r word; [ "$word" = "{password}" ] &&' if password else ""
    return [
        "sh",
        "-c",
        f"while printf '{prompt}'; read -r name; do {check} [ $name = admin ] && busybox sh -i; "
        "echo Login incorrect; done",
    ]


def journalled(lab):
    return [event.text for event in lab.bench.journal.latest(Filter())]


def test_an_echoed_password_is_in_no_result_and_no_journal(lab, attach, monkeypatch):
    attach(getty(), login_user="admin", login_password_env="BOARD_SECRET")
    missing = lab.refuses("password_needed", "run_command", command="true")
    assert "BOARD_SECRET" in missing.seen
    assert "daemon stop" in missing.next_step
    monkeypatch.setenv("BOARD_SECRET", PASSWORD)
    answers = [
        lab.run_command(command=f"echo {PASSWORD}"),
        lab.send_console(text=f"echo {PASSWORD}"),
        lab.timeline(),
    ]
    assert answers[0].data["exit_status"] == 0
    assert "(hidden)" in answers[2].text
    assert "sesame" not in str([answers, journalled(lab)])


def test_a_password_prompt_is_seen_under_a_kernel_message(lab, attach, monkeypatch):
    monkeypatch.setenv("BOARD_SECRET", PASSWORD)
    buried = [word.replace("Password: ", "Password: [    1.936561] tsc: ok\\n") for word in getty()]
    assert buried != getty()
    attach(buried, login_user="admin", login_password_env="BOARD_SECRET")
    assert lab.run_command(command="echo in").data["output"] == "in\n"


def test_custom_prompts_and_no_password(lab, attach):
    attach(
        getty("Who goes there? ", None),
        {"PS1": "ready when you are "},
        login_user="admin",
        login_prompt=r"there\? $",
        shell_prompt="you are $",
    )
    assert lab.connect().data["state"] == "active"
    assert lab.run_command(command="echo in").data["output"] == "in\n"


def test_a_login_that_is_not_set_up_says_what_to_set(lab, attach):
    console = attach(getty())
    assert "login_user" in lab.refuses("login_needed", "run_command", command="true").next_step
    assert "`connect`" in lab.wait_for(state="active", timeout_s=0).text
    assert not console.to_board.count


def test_a_shell_with_any_prompt_is_found_but_only_by_calls_that_may_type(lab, attach):
    console = attach(SHELLS["bash"], {"PS1": "=> "})
    lab.wait_for(pattern="=>")
    lab.status()
    lab.wait_for(state="active", timeout_s=0.2)
    assert not console.to_board.count
    assert lab.connect().data["state"] == "active"


def test_a_boot_that_hangs_and_then_panics_has_crashed(lab, attach):
    console = attach(SILENT, hang_timeout_s=0.5)
    lab.timeline()
    console.say(BOOT)
    assert lab.wait_for(state="hung").ok
    console.say("[   30.000000] Kernel panic - not syncing: VFS: Unable to mount root fs\n")
    assert lab.wait_for(event="fault").data["state"] == "crashed"


def test_a_boot_that_stalls_is_hung_but_an_idle_shell_is_not(lab, attach):
    console = attach(SILENT, hang_timeout_s=0.5)
    lab.timeline()
    console.say(BOOT)
    assert lab.wait_for(state="hung").text.endswith("for 0.5 s after the stage `kernel`")
    console.say("[    3.000000] Run /init as init process\nroot@board:~# ")
    assert lab.wait_for(state="active").ok
    assert not lab.wait_for(state="hung", timeout_s=1).ok
    assert "`diagnose` checks" in lab.wait_for(pattern="never said", timeout_s=0).text
    assert [text for text in journalled(lab) if text.startswith("state: ")][:2] == [
        "state: active",
        "state: booting",
    ]


def test_a_panic_ends_a_wait_and_a_new_boot_has_its_own_log(lab, attach):
    console = attach(SILENT)
    console.bytes_at_once = 1
    lab.timeline()
    console.say(BOOT + PANIC)
    answer = lab.wait_for(state="login", timeout_s=30)
    assert (answer.data["outcome"], answer.data["state"]) == ("crashed", "crashed")
    assert "Unable to mount root" in answer.data["summary"]
    console.say(BOOT + "[    2.000000] Oops: 0002 [#1] SMP\n")
    eventually(lambda: 'reported: "Oops: 0002 [#1] SMP"' in journalled(lab))
    console.say("board login: ")
    assert "login; it went on after a crash" in lab.wait_for(state="login", timeout_s=30).text
    assert "panic" in lab.timeline(boot=-1).text
    assert "Kernel panic" not in lab.timeline(boot=0).text
    console.say("\n[    9.000000] reboot: Power down\n")
    assert lab.wait_for(state="off").ok


def test_unprintable_input_is_told_as_a_wrong_baud_rate(lab, attach):
    console = attach(SILENT)
    lab.timeline()
    console.say("正在启动系统服务\n" * 20)
    lab.wait_for(pattern="服务")
    assert "baud" not in lab.status().text
    console.say(random.Random(1).randbytes(600))
    eventually(lambda: "115200 is likely the wrong baud rate" in lab.status().text)
    assert "wrong baud rate" in lab.refuses("wrong_state", "run_command", command="ls").seen
    assert not console.to_board.count


def test_a_program_in_the_foreground_gets_no_command(lab, attach, disk):
    attach(SHELLS["busybox"])
    lab.run_command(command="true")
    lab.send_console(text="cat > typed")
    error = lab.refuses("wrong_state", "run_command", command="echo secret plan")
    assert "a program may hold the console" in error.seen
    assert "plan" not in (disk / "typed").read_text()
    lab.send_console(hex="03")
    assert lab.run_command(command="echo free").data["output"] == "free\n"


def test_a_cancelled_command_is_stopped(lab, attach, disk):
    attach(SHELLS["busybox"])
    waiter = threading.Thread(
        target=lab.refuses,
        args=("cancelled", "run_command"),
        kwargs={"command": "touch begun; sleep 600", "timeout_s": 600},
    )
    waiter.start()
    eventually((disk / "begun").exists)
    lab.dispatcher.finish()
    waiter.join()
    assert lab.run_command(command="echo free").data["output"] == "free\n"


def test_nothing_is_typed_while_a_person_has_the_terminal(lab, attach):
    console = attach(getty(), login_user="admin")
    lab.wait_for(state="login")
    lab.bench.board(None).console.person_present = True
    lab.refuses("person_present", "run_command", command="true")
    lab.refuses("person_present", "send_console", text="admin")
    assert "A person has the terminal" in lab.connect().text
    assert not console.to_board.count


def test_nothing_is_typed_at_actuators_without_the_permit(lab, attach):
    console = attach(getty(), login_user="admin", actuators=True)
    assert "actuators" in lab.connect().text
    lab.refuses("permission_needed", "run_command", command="true")
    assert not console.to_board.count


def test_commands_are_asked_about_by_what_they_do(lab, attach):
    console = attach(SILENT)
    assert "`flash`" in lab.refuses("permission_needed", "run_command", command="saveenv").seen
    lab.allowed.add("flash")
    fuse = lab.refuses("permission_needed", "send_console", text="fuse prog 0 1 2")
    assert "`unchecked`" in fuse.seen
    lab.refuses("permission_needed", "send_console", hex=b"fuse prog 0 1 2\r".hex())
    lab.refuses("bad_argument", "run_command", command=" \n")
    lab.refuses("bad_argument", "wait_for", state="halted")
    assert not console.to_board.count


@pytest.mark.parametrize(
    ("effect", "commands"),
    [
        (
            "flash",
            "saveenv | setenv a 1;  env save | mmc write 0 0 1 | sf probe && sf erase 0 1000 | "
            "nand write.trimffs 0 0 | dd if=a of='/dev/mmcblk0p2' | cat a >/dev/mtdblock0 | "
            "sudo /sbin/mkfs.ext4 /dev/sda1 | flashcp a /dev/mtd0 | sh -c 'fw_setenv a b' | "
            "cp a /dev/mmcblk0 | fdisk /dev/sda",
        ),
        (
            "unchecked",
            "fuse prog -y 0 1 2 | fuse override 0 1 2 | otp write 1 2 | ahab_close | "
            "echo 1 > /sys/fsl_otp/HW_OCOTP_MAC0 | dd of=/sys/bus/nvmem/devices/x/nvmem",
        ),
        (
            "write",
            "ls | echo saveenv | mmc info | fuse read 0 1 | dd if=/dev/mmcblk0 of=/dev/null | "
            "which mkfs.ext4 | fdisk -l | cp /dev/mtd0 copy | cat /sys/fsl_otp/X | modprobe fuse",
        ),
    ],
)
def test_effects(effect, commands):
    assert {each: effect_of(each) for each in commands.split(" | ")} == dict.fromkeys(
        commands.split(" | "), effect
    )
