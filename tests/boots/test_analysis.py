import pytest
from hypothesis import given
from hypothesis import strategies as st

from firmhand.console.boot import BootWatcher, learning
from firmhand.console.boot.reference import differences
from tests.boots.logs import (
    AT_SHELL,
    GOOD,
    KERNEL,
    LOADER,
    NO_ROOT,
    OOPS,
    USERSPACE,
    boots_in,
    line_of,
)

RUNNING = LOADER + KERNEL
CRASHES = {
    "arm64 oops": (RUNNING, OOPS, "oops", "sensor_probe", ["sensor_probe", "really_probe"]),
    "panic": (
        RUNNING + NO_ROOT.split("\n", 1)[0] + "\n",
        NO_ROOT.split("\n", 1)[1],
        "panic",
        "mount_root_generic",
        ["dump_backtrace", "panic", "mount_root_generic"],
    ),
    "x86 oops": (
        RUNNING,
        "BUG: kernel NULL pointer dereference, address: 0000000000000000\n"
        "Oops: Oops: 0002 [#1] PREEMPT SMP NOPTI\nRIP: 0010:led_set+0x5/0x20\nCall Trace:\n"
        " <TASK>\n ? __die+0x23/0x70\n vfs_write+0xc4/0x3f0\n </TASK>\nRIP: 0033:0x7f0000000000\n",
        "oops",
        "led_set",
        ["vfs_write"],
    ),
    "mips oops": (
        RUNNING,
        "CPU 0 Unable to handle kernel paging request at virtual address 00000004, epc == 8012\n"
        "Oops[#1]:\nepc   : 80123456 ath_tx+0x10/0x90\n[<80123456>] ath_tx+0x10/0x90\n",
        "oops",
        "ath_tx",
        ["ath_tx"],
    ),
    "risc-v oops": (
        RUNNING,
        "Oops - illegal instruction [#1]\nepc : plic_init+0x4/0x30\n"
        "[<ffffffff80003a10>] plic_init+0x4/0x30\n",
        "oops",
        "plic_init",
        ["plic_init"],
    ),
    "soft lockup": (
        RUNNING,
        "watchdog: BUG: soft lockup - CPU#0 stuck for 22s! [spin:91]\n"
        "[<c010>] x\n[<c01a0000>] (watchdog_timer_fn) from [<c0100b0c>] (__irq_svc+0x6c/0x90)\n"
        "[<c0100b0c>] (__irq_svc) from [<bf000010>] (poll_ready+0x10/0x20 [spin])\n",
        "soft_lockup",
        "poll_ready",
        ["__irq_svc", "poll_ready"],
    ),
    "hard lockup": (RUNNING, "Watchdog detected hard LOCKUP on cpu 2\n", "hard_lockup", None, []),
    "rcu": (
        RUNNING,
        "rcu: INFO: rcu_preempt detected stalls on CPUs/tasks:\n",
        "rcu_stall",
        None,
        [],
    ),
    "arm u-boot": (LOADER, "prefetch abort\npc : [<8ff5a000>]\n", "bootloader_abort", None, []),
    "risc-v u-boot": (
        LOADER,
        "scanning bus usb@0 for devices... Unhandled exception: Load access fault\n",
        "bootloader_abort",
        None,
        [],
    ),
    "x86 u-boot": (
        LOADER,
        "General Protection\nEIP: 0010:[<07f56583>] EFLAGS: 00010002\n### ERROR ### Please RESET "
        "the board ###\n",
        "bootloader_abort",
        None,
        [],
    ),
    "tf-a": (LOADER, "PANIC at PC : 0x0000000004003a10\n", "firmware_panic", None, []),
    "op-tee": (
        LOADER,
        "E/TC:0 0 Panic 'no key' at core/huk.c:41 <huk_init>\nE/TC:0 0 Call stack:\n"
        "E/TC:0 0  0x0e10a2b4\n",
        "tee_panic",
        "huk_init",
        ["0x0e10a2b4"],
    ),
}


@pytest.mark.parametrize("name", CRASHES)
def test_a_crash_is_found_once_and_summarised(name):
    before, report, kind, function, trace = CRASHES[name]
    (boot,) = boots_in(before + report)
    (crash,) = boot.crashes
    assert (crash.kind, crash.function, crash.call_trace) == (kind, function, trace)
    assert (crash.line, crash.went_on, boot.state) == (before.count("\n") + 1, False, "crashed")


def test_a_board_that_answers_after_a_crash_is_active():
    (boot,) = boots_in(f"{AT_SHELL}insmod sensor.ko\n{OOPS}Segmentation fault\nroot@gateway:~# ")
    assert boot.state == "active"
    assert [(crash.process, crash.went_on) for crash in boot.crashes] == [("insmod", True)]


def test_oom_and_a_hung_task_are_crashes_that_change_no_state():
    (boot,) = boots_in(
        f"{AT_SHELL}\n[ 50.000000] make invoked oom-killer: gfp_mask=0xcc0, order=0\n"
        "[ 50.100000] Out of memory: Killed process 77 (cc1) total-vm:9000kB\n"
        "[240.000000] INFO: task sync:80 blocked for more than 120 seconds.\n"
        "[240.000001]  __schedule+0x2f0/0x8a0\n[240.000002]  nfs_wait+0x10/0x40\n"
    )
    found = [(crash.kind, crash.process, crash.function) for crash in boot.crashes]
    assert found == [("oom", "cc1", None), ("hung_task", "sync", "nfs_wait")]
    assert boot.state == "active"


@pytest.mark.parametrize("stamp", ["[   30.000000] ", ""])
def test_a_panic_that_breaks_in_on_a_prompt_is_seen(stamp):
    (boot,) = boots_in(f"{AT_SHELL}{stamp}Kernel panic - not syncing: hung_task\n")
    assert (boot.state, boot.stages[-1].name) == ("crashed", "shell")


@pytest.mark.parametrize(
    "session",
    [
        "echo 'Kernel panic - not syncing: test'\nKernel panic - not syncing: test\n",
        f"cat /sys/fs/pstore/console-ramoops-0\n{LOADER}{OOPS}{NO_ROOT}",
        "grep -r panic .\nold.log:[    2.100000] Kernel panic - not syncing: VFS\n",
        "./selftest\nKernel panic - not syncing: only a string\ndata abort\nASSERT: x.c:1\n",
        "./app\nOops: that did not work\nDEBUG: no kernel BUG at all\nBUG: fix me later\n",
        f"dmesg\n{KERNEL.split('...')[1]}",
        "ldd /bin/sh\n=> /lib/libc.so.6\nLast login: today\n",
    ],
)
def test_healthy_text_that_mentions_crashes_and_boots_changes_nothing(session):
    (boot,) = boots_in(f"{AT_SHELL}{session}root@gateway:~# ")
    assert (boot.state, boot.crashes) == ("active", [])


def test_the_prompts_of_the_host_are_not_the_boards():
    host = "me@laptop:~$ "
    for opening in ("", f"{host}picocom -b 115200 /dev/ttyUSB0\n"):
        (boot,) = boots_in(f"{opening}{RUNNING}{NO_ROOT}Thanks for using picocom\n{host}")
        assert (boot.state, [crash.kind for crash in boot.crashes]) == ("crashed", ["panic"])


def test_a_panic_that_echo_causes_is_real_and_is_a_departure():
    log = f"{AT_SHELL}echo c | sudo tee /proc/sysrq-trigger\nKernel panic - not syncing: sysrq\n"
    assert boots_in(log)[0].state == "crashed"
    assert _departures(log) == [("new", line_of(log, "Kernel panic"))]


def test_a_warning_is_reported_apart_and_dmesg_repeats_no_crash():
    warning = "[    3.000000] WARNING: CPU: 0 PID: 1 at drivers/clk/clk.c:97 clk_off+0x8/0x20\n"
    prompt = "root@gateway:~# "
    (boot,) = boots_in(f"{AT_SHELL}\n{warning}{OOPS}{prompt}dmesg\n{warning}{OOPS}{prompt}")
    assert [each.function for each in boot.warnings] == ["clk_off"]
    assert [each.kind for each in boot.crashes] == ["oops"]


@pytest.mark.parametrize(
    "prompt",
    [
        "=> ",
        "u-boot=> ",
        "STM32MP> ",
        "Marvell>> ",
        "(IPQ40xx) # ",
        "Colibri iMX6 # ",
        "ZynqMP> md 0",
    ],
)
def test_bootloader_prompts(prompt):
    assert boots_in(LOADER + prompt)[0].state == "uboot"


@pytest.mark.parametrize(
    "prompt",
    ["# ", "/ # ", "~ # ls", "[root@luckfox ]# ", "pi@rpi:~ $ ", "1|console:/ $ ", "bash-5.2# ",
     "alpine:~# ", "(initramfs) ", "\x1b]0;me@box: ~\x07\x1b[01;32mme@box\x1b[00m:~$ \x1b[6n"],
)  # fmt: skip
def test_shell_prompts(prompt):
    assert boots_in(f"{GOOD}root\n{prompt}")[0].state == "active"


@pytest.mark.parametrize(
    ("log", "endings"),
    [
        (RUNNING + GOOD, ["silent", None]),
        (RUNNING + NO_ROOT + GOOD, ["crash", None]),
        (f"{AT_SHELL}reboot\n[ 9.000000] reboot: Restarting system\n{GOOD}", ["restart", None]),
        (LOADER.split("\n")[0] + "\n" + GOOD, ["silent", None]),
        (2 * (KERNEL.split("...")[1] + USERSPACE + "\n"), ["silent", None]),
        (f"{LOADER}=> version\n{LOADER.splitlines()[3]}\n=> ", [None]),
        (RUNNING + KERNEL.split("...")[1] + USERSPACE, [None]),  # a late console repeats all
        (LOADER + KERNEL.replace("\n\n", "\nOpenSBI v1.4\n") + USERSPACE, [None]),
    ],
)
def test_where_boots_begin_and_how_they_end(log, endings):
    assert [boot.ending for boot in boots_in(log)] == endings


def test_an_expected_boot_is_not_begun_again_by_its_banner():
    watcher = BootWatcher()
    watcher.expect_boot()
    assert not any(watcher.feed(line).new_boot for line in GOOD.split("\n"))
    assert watcher.feed(LOADER.split("\n")[0]).new_boot


def _stamped(stamp):
    return lambda log: "\n".join(stamp + line for line in log.split("\n")).encode()


def _lava(log):
    record = '- {{"dt": "2024-05-01T10:00:00.5", "lvl": "target", "msg": "{}"}}'
    return "\n".join(record.format(line.replace('"', '\\"')) for line in log.split("\n")).encode()


SAVED_AS = {
    "CRLF": lambda log: log.replace("\n", "\r\r\n").encode(),
    "LF CR": lambda log: log.replace("\n", "\n\r").encode(),
    "BOM": lambda log: log.encode("utf-8-sig"),
    "PowerShell": lambda log: log.replace("\n", "\r\n").encode("utf-16"),
    "colours": _stamped("\x1b[0;32m\x1b[K"),
    "junk": lambda log: b"\xff\xfe\0" + log.encode().replace(b"\n", b"\n\0\xf8"),
    "indented": _stamped("    "),
    "minicom": _stamped("[2024-05-01 10:00:00.123] "),
    "tio": _stamped("[10:00:00.123] "),
    "Tera Term": _stamped("[Wed May 01 10:00:00.123 2024] "),
    "ExtraPuTTY": _stamped("10:00:00:123 "),
    "ts": _stamped("May 01 10:00:00 "),
    "grabserial": _stamped("[1.000001 0.000200] "),
    "minicom, then grabserial": _stamped("[1.000001 0.000200] [2024-05-01 10:00:00.123] "),
    "grabserial, tio, then ts": _stamped("May 01 10:00:00 [10:00:00.123]  [1.000001 0.000200] "),
    "LAVA page": _stamped("  12 2024-05-01T10:00:00.123456  "),
    "LAVA records": _lava,
}


def _outline(boots):
    return [
        (boot.state, [(s.line, s.name) for s in boot.stages], [vars(c) for c in boot.crashes])
        for boot in boots
    ]


@pytest.mark.parametrize("how", SAVED_AS)
def test_a_log_reads_the_same_however_it_was_saved(how):
    log = RUNNING + NO_ROOT + AT_SHELL
    assert _outline(boots_in(SAVED_AS[how](log))) == _outline(boots_in(log))


@pytest.mark.parametrize(
    "stamp",
    [
        "",
        "<0>[    9.000000][    T1] ",
        "[Wed May  1 10:00:00 2024] ",
        "May  1 10:00:00 gw kernel: ",
    ],
)
def test_the_kernels_log_alone(stamp):
    log = "".join(stamp + line[15:] + "\n" for line in (KERNEL + OOPS).splitlines()[2:])
    (boot,) = boots_in(log)
    assert [(stage.line, stage.name) for stage in boot.stages] == [(1, "kernel")]
    assert [(crash.line, crash.function) for crash in boot.crashes] == [(7, "sensor_probe")]


def test_a_time_that_the_board_prints_is_not_the_hosts():
    (boot,) = boots_in("[10:00:00.0] U-Boot 2024.01\n[10:00:02.0] 00:00:07 Starting kernel ...\n")
    assert [stage.time_s for stage in boot.stages] == [0, 2]


def test_times_run_on_past_midnight():
    (boot,) = boots_in("[23:59:59.500] U-Boot 2024.01\n[00:00:01.000] Starting kernel ...\n")
    assert [stage.time_s for stage in boot.stages] == [0, 1.5]


def _departures(log):
    return [(d.kind, d.line) for d in differences(boots_in(log)[0], boots_in(GOOD)[0])]


def test_numbers_dates_and_order_are_no_departure():
    lines = (
        GOOD.replace("Jan 08", "Feb 11").replace("59b4", "aaab").replace("2496", "96").split("\n")
    )
    lines[10], lines[13] = lines[13], lines[10]
    assert (
        _departures("\n".join([*lines[:14], "[ 1.200000] random: crng init done", *lines[14:]]))
        == []
    )


def test_a_new_a_changed_and_a_missing_line_and_an_early_end_are():
    phc = GOOD.split("\n")[12] + "\n"
    assert _departures(GOOD.replace(phc, phc + "[ 1.050000] fec: no PHY\n")) == [("new", 14)]
    assert _departures(GOOD.replace("soc: enabled", "soc: disabled"))[0] == ("new", 14)
    assert _departures(GOOD.replace(phc, "")) == [("missing", 12)]
    assert _departures(RUNNING) == [("ends", line_of(GOOD, "vdd_soc"))]


_PIECES = (AT_SHELL + OOPS + NO_ROOT + "resetting ...\n=> \nCCCCCCCCC").encode().splitlines(True)
_garbage = st.lists(st.binary(max_size=40) | st.sampled_from(_PIECES), max_size=60).map(b"".join)


@given(_garbage, _garbage)
def test_any_bytes_give_lines_in_order_and_within_the_file(content, other):
    boots, reference = boots_in(content), boots_in(other)[0]
    for boot in boots:
        learning.add_stages(
            boot, learning.anchors_of(reference), learning.Likeness(reference), 0.45
        )
        known = {entry.line for entry in boot.entries}
        assert {each.line for each in differences(boot, reference)} <= known
        assert [each for each in differences(boot, boot) if each.kind != "ends"] == []
    for found in ("stages", "crashes"):
        lines = [each.line for boot in boots for each in getattr(boot, found)]
        assert lines == sorted(lines)
        assert all(1 <= line <= content.count(b"\n") + 1 for line in lines)


@given(st.binary(max_size=300))
def test_garbage_before_a_boot_hides_nothing_and_is_no_crash(garbage):
    boots = boots_in(b"." + garbage + b"\n" + (RUNNING + NO_ROOT).encode())
    assert [crash.kind for boot in boots for crash in boot.crashes] == ["panic"]
