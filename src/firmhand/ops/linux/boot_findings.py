"""What a Linux board's boots say is wrong with it."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from firmhand.console.boot.analysis import PROMPTS, BootLog
from firmhand.console.boot.crashes import Crash
from firmhand.console.boot.reference import TROUBLE, Difference, first_new_error
from firmhand.console.boot.similarity import masked
from firmhand.firmware.findings.results import Finding, Likelihood
from firmhand.ops.linux import boot_text

LOOP_BOOTS = 2  # in a row that fell short of a prompt
_CLUE_LINES = 60  # how far before a crash its reason may have been printed
_CLUES_SHOWN = 2
_COMMAND_LINE = "Kernel command line:"
_OF_THE_ROOT = re.compile(
    r'(?<![^\s"])(?:root\w*|(?:rd)?init=|initrd=|nfsroot|ubi\.mtd|ip=)[^\s"]*'
)
_FRAME_ADVICE = (
    "The kernel's scripts/decode_stacktrace.sh turns the trace in `read_boot`'s log file into "
    "source lines."
)


class Cause(NamedTuple):
    code: str
    sign: str  # searched for in a crash's first line, or in the last lines of a stopped boot
    summary: str
    next_step: str
    clue: str = ""  # earlier lines that say more


_ROOT_ADVICE = (
    "Compare root= in the kernel command line with the partitions that the kernel found, and "
    "check that the drivers for the storage and the file system are built in or in the initramfs."
)
_NO_RDINIT = (
    "The kernel looks for a root device only if the initramfs lacks the program that rdinit= "
    "names: check that path."
)
_PANICS = (
    Cause(
        "no_root_filesystem",
        r"Unable to mount root fs",
        "The kernel panicked because it could not mount a root file system",
        _ROOT_ADVICE,
        r"Cannot open root device|No filesystem could mount|Initramfs unpacking failed|Root-NFS",
    ),
    Cause(
        "no_init",
        r"No (?:working )?init found|Requested init .* failed",
        "The kernel panicked because it could not run init from the root file system",
        "Check init= in the kernel command line, and that init, its interpreter and its libraries "
        "exist, are executable and are built for this processor. Error -2 for a script that is "
        "there comes from its #! line, often from CRLF line ends.",
        r"Failed to execute|Starting init: .*couldn't execute",
    ),
    Cause(
        "init_died",
        r"Attempted to kill init",
        "The kernel panicked because init, process 1, ended",
        "Read what init printed last. Booting with init=/bin/sh (or rdinit=) gives a shell to "
        "try it from.",
        r"(?i)error|not found|can't|cannot|no such|segfault|illegal",
    ),
    Cause(
        "sysrq_panic",
        r"sysrq triggered crash",
        "The kernel panicked on request, through SysRq",
        "Find what wrote c to /proc/sysrq-trigger or sent a break, then `reset`.",
    ),
    Cause(
        "out_of_memory",
        r"[Oo]ut of memory|deadlocked on memory",
        "The kernel panicked because memory ran out",
        "Compare the memory in the log's Mem-Info with the board's, and see which process took it.",
    ),
)
_KINDS = {
    "oom": "Memory ran out: see in the log's table of tasks which process took it.",
    "hung_task": "See in its call trace what the task waits for: often storage, NFS or a lock.",
    "bootloader_abort": "Look the address up in the bootloader's ELF with addr2line, and check "
    "the last command's load addresses for overlaps.",
    "bootloader_halt": "Check that the next stage is flashed where this loader looks for it.",
    "firmware_panic": "Look the address up in the firmware's ELF, and check that the boot images "
    "belong to this board and to each other.",
    "tee_panic": "OP-TEE's scripts/symbolize.py turns its call stack into source lines.",
    "custom": "Read the lines before it with `timeline`.",
}
_STOPS = (
    Cause(
        "waiting_for_root",
        r"Waiting for root device|Gave up waiting for root|ALERT! .* does not exist",
        "The kernel waits for a root device that has not appeared",
        _ROOT_ADVICE,
    ),
    Cause(
        "bad_boot_script",
        r"^(?:Bad (?:data|header) crc|Bad magic number|Wrong image format for \"source\")",
        "The bootloader refused its boot script",
        "boot.scr has a checksum, so it cannot be edited in place: edit its source, and make it "
        "again with `mkimage -T script -C none -d boot.cmd boot.scr`.",
    ),
    Cause(
        "no_kernel_image",
        r"Wrong Image (?:Format|Type)|can't get kernel image|Bad Linux \S+ \w*Image magic"
        r"|Bad (?:Magic Number|Data CRC|Data Hash)|No more bootdevs"
        r"|Did not find a cmdline Flattened|Kernel loading failed|Magic signature not found"
        r"|Skipping .* for failure retrieving kernel|Failed to load '\S*(?:Image|vmlinuz)",
        "The bootloader found no kernel that it could boot",
        "At the bootloader's prompt, check bootcmd and the files that it loads with `run_command`.",
    ),
)
_AFTER_STAGE = {
    "ddr": "Check the DDR set-up for this board's memory, the supply, and the loader after it.",
    "spl": "Check that the next boot image is flashed where this loader looks for it.",
    "handoff": "Check console= in the kernel command line and that the device tree is this "
    "board's; adding earlycon shows the kernel's first words.",
    "kernel": "The driver after the last line is the suspect; initcall_debug in the kernel command "
    "line names it, and clk_ignore_unused rules out a clock that was switched off.",
    "init": "Check that a getty runs on this console (/etc/inittab), and what the last service "
    "waits for. To look, `reset` into uboot and boot with init=/bin/sh added to the kernel's "
    "arguments, or for an initramfs rdinit=.",
}


def _line(number: int, text: str) -> str:
    return f"line {number} {boot_text.quote(text)}"


def _command_line(log: BootLog) -> list[str]:
    """Only its part about the root and init, which in a long line would be cut off."""
    lines = [entry for entry in log.entries if entry.text.startswith(_COMMAND_LINE)]
    if not lines:
        return []
    if words := _OF_THE_ROOT.findall(lines[-1].text):
        return [_line(lines[-1].line, " ".join([_COMMAND_LINE, "...", *words]))]
    return [f"the kernel command line, on line {lines[-1].line}, has no root= or init="]


def of_crashes(log: BootLog, *, is_answering: bool = False) -> Iterator[Finding]:
    """The crash that ended the boot first. Repeats of one crash give one finding."""
    distinct: dict[str, Crash] = {}
    for crash in log.crashes:
        distinct.setdefault(f"{masked(crash.text)} {crash.function}", crash)
    # Such a panic is only the end of the Oops before it.
    causes = [c for c in distinct.values() if "Fatal exception" not in c.text or len(distinct) == 1]
    for crash in sorted(causes, key=lambda crash: not crash.fatal):
        yield _of_crash(log, crash, went_on=crash.went_on or is_answering)


def _of_crash(log: BootLog, crash: Crash, *, went_on: bool) -> Finding:
    evidence = [_line(crash.line, crash.text)]
    panics = _PANICS if crash.kind == "panic" else ()
    cause = next((each for each in panics if re.search(each.sign, crash.text)), None)
    if cause is None:
        evidence += [boot_text.trace(crash)] if crash.call_trace else []
        outcome = "and went on" if went_on else "and showed no life after it"
        summary = f"Boot {log.number} crashed, {outcome}: {boot_text.crash_name(crash)}"
        advice = _KINDS.get(crash.kind) or (
            f"Start with {crash.function or 'the lines before it'}. {_FRAME_ADVICE}"
        )
        return Finding(crash.kind, Likelihood.CERTAIN, summary, tuple(evidence), advice)
    before = (e for e in log.entries if crash.line - _CLUE_LINES <= e.line < crash.line)
    clues = [_line(e.line, e.text) for e in before if cause.clue and re.search(cause.clue, e.text)]
    evidence += clues[-_CLUES_SHOWN:]
    if cause.code in ("no_root_filesystem", "no_init"):
        evidence += _command_line(log)
    summary = f"{cause.summary}{_init_status(crash.text)}, in boot {log.number}"
    step = cause.next_step
    if cause.code == "no_root_filesystem" and "rdinit=" in evidence[-1]:
        step = _NO_RDINIT if "root=" not in evidence[-1] else f"{step} {_NO_RDINIT}"
    return Finding(cause.code, Likelihood.CERTAIN, summary, tuple(evidence), step)


def _init_status(text: str) -> str:
    """The kernel prints it as wait() would give it."""
    if not (found := re.search(r"exitcode=0x([0-9a-f]{8})", text)):
        return ""
    status, signal = divmod(int(found[1], 16), 0x100)
    return f" on signal {signal & 0x7F}" if signal else f" with exit status {status}"


def of_stop(log: BootLog, *, is_stuck: bool, is_at_loader: bool) -> Iterator[Finding]:
    """For a boot that has reached no login. `is_stuck` says that it has been silent too long."""
    if log.reached(*PROMPTS) or not log.stages:
        return
    stage = log.stages[-1]
    # The log lacks a prompt that was still unfinished when we typed at it.
    is_at_loader |= stage.name == "bootloader_prompt"
    # A bootloader goes through several failures on its way to a kernel that works.
    recent = [e for e in log.entries[-_CLUE_LINES:] if e.line > stage.line or not e.is_unattended]
    for cause in _STOPS:
        signs = [_line(e.line, e.text) for e in recent if re.search(cause.sign, e.text)]
        if cause.code != "waiting_for_root" and is_at_loader:
            failures = (e for e in log.entries if e.is_unattended and re.search(cause.sign, e.text))
            signs = [_line(e.line, e.text) for e in failures]
        if signs and (is_stuck or is_at_loader):
            evidence = (*signs[-_CLUES_SHOWN:], *_command_line(log))
            yield Finding(cause.code, Likelihood.LIKELY, cause.summary, evidence, cause.next_step)
            return
    if is_at_loader:
        yield from _fallen_back(log)
    elif is_stuck:
        last = log.entries[-1]
        # Only the bootloader can have printed it, and a kernel without console= is silent.
        given = [e for e in log.entries if stage.name == "handoff" and _COMMAND_LINE in e.text]
        yield Finding(
            "boot_stopped",
            Likelihood.LIKELY,
            f"Boot {log.number} has stopped after the stage {stage.name}",
            (f"last {_line(last.line, last.text)}", *(_line(e.line, e.text) for e in given[-1:])),
            _AFTER_STAGE.get(stage.name, "Check the image that this stage loads next, and power."),
        )


def _fallen_back(log: BootLog) -> Iterator[Finding]:
    """Whoever stops the countdown leaves no line between it and the prompt."""
    countdown = next((stage.line for stage in log.stages if stage.name == "autoboot"), None)
    tried = [e for e in log.entries if countdown and e.line > countdown and e.is_unattended]
    if failures := [_line(e.line, e.text) for e in tried if TROUBLE.search(e.text)]:
        yield Finding(
            "boot_stopped",
            Likelihood.LIKELY,
            f"Boot {log.number} fell back to the bootloader's prompt: its boot command failed",
            tuple(failures[: _CLUES_SHOWN + 1]),
            'At that prompt, `run_command` with at="uboot" can print bootcmd and try its steps.',
        )


def of_restarts(unasked: list[BootLog], *, is_up: bool) -> Iterator[Finding]:
    """`unasked` are the latest boots in a row that ended by themselves, oldest first."""
    if not unasked:
        return
    evidence = tuple(
        f"boot {log.number} reached {log.stages[-1].name if log.stages else 'no stage'}, "
        + (f"and ended in {log.crashes[-1].kind}" if log.ending == "crash" else _last_words(log))
        for log in unasked[-LOOP_BOOTS - 1 :]
    )
    latest = unasked[-1]
    advice = (
        "Fix the crash below; `reset` into uboot stops the loop meanwhile."
        if latest.ending == "crash"
        else "Unless somebody reset it, suspect the supply, if it always happens as a load comes "
        "on, or a watchdog, if always after the same time. The next boot may print a reset reason."
    )
    is_looping = len(unasked) >= LOOP_BOOTS
    # One that reaches its prompt each time may be a person at the reset button.
    if is_looping and not is_up and not any(log.reached(*PROMPTS) for log in unasked[-LOOP_BOOTS:]):
        summary = (
            f"It is in a reset loop: {len(unasked)} or more boots in a row ended by themselves"
        )
        yield Finding("reset_loop", Likelihood.CERTAIN, summary, evidence, advice)
    elif latest.ending == "silent":
        summary = f"Boot {latest.number} ended in a restart with no crash text"
        yield Finding("silent_restart", Likelihood.POSSIBLE, summary, evidence[-1:], advice)


def _last_words(log: BootLog) -> str:
    return f"last {_line(log.entries[-1].line, log.entries[-1].text)}" if log.entries else "silent"


def of_departure(found: list[Difference], reference: str) -> Iterator[Finding]:
    if found:
        notable = dict.fromkeys(filter(None, [found[0], first_new_error(found)]))
        yield Finding(
            "departs_from_reference",
            Likelihood.POSSIBLE,
            f"This boot departs from the reference, {reference}",
            tuple(map(boot_text.difference_line, notable)),
            '`read_boot` with show="differences" lists all. If they are meant, `learn_boot` makes '
            "this boot the reference.",
        )


def wrong_baud(log: BootLog, baud: int | None) -> Finding:
    """`baud` is None where a server sets it."""
    stage = f", since the stage {log.stages[-1].name}" if log.stages else ""
    setting = f"`baud` is {baud}" if baud else "The baud rate is set on the console's server"
    return Finding(
        "wrong_baud_rate",
        Likelihood.LIKELY,
        f"The console sends mostly bytes that are not text{stage}: the baud rate is wrong",
        (_last_words(log),),
        f"{setting}. Most boards use 115200, and Rockchip's 1500000; the kernel may change it "
        "with console=. Check the ground wire too.",
    )
