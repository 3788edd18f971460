"""The lines that mark stages, prompts and crashes, as data.

Each pattern is matched at the start of a message, so text that only mentions it is no sign.
"""

import re
from collections.abc import Mapping, Sequence
from enum import StrEnum
from typing import Generic, NamedTuple, TypeVar


class State(StrEnum):
    UNKNOWN = "unknown"
    MASKROM = "maskrom"
    BOOTING = "booting"
    UBOOT = "uboot"  # any bootloader that waits for a person or a flasher
    LOGIN = "login"
    ACTIVE = "active"
    CRASHED = "crashed"


class Severity(StrEnum):
    FATAL = "fatal"  # nothing runs after it
    SEVERE = "severe"  # the board counts as crashed until it shows life
    SURVIVABLE = "survivable"
    WARNING = "warning"  # a report with a call trace, which is no crash


class CrashKind(NamedTuple):
    name: str
    severity: Severity


_Key = TypeVar("_Key")


class Table(Generic[_Key]):
    """Many patterns tried in one pass. The first that matches wins."""

    def __init__(self, patterns: Mapping[_Key, Sequence[str]]) -> None:
        self._keys = [key for key, texts in patterns.items() for _ in texts]
        # With the group last, `re` can reject most alternatives by their first letter.
        self._regex = re.compile("|".join(f"{t}()" for texts in patterns.values() for t in texts))
        assert self._regex.groups == len(self._keys), "a pattern has a capturing group"

    def find(self, text: str) -> _Key | None:
        found = self._regex.match(text)
        return self._keys[found.lastindex - 1] if found and found.lastindex else None


_NOISE = r"""(?:[^=:"' ]{1,12}?)?"""  # what a UART makes of a reset
_RELEASE = r"v?(?:20\d\d\.\d\d|1\.\d\.\d)"

FIRST_STAGES = ("rom", "ddr", "spl")
FIRMWARE_STAGES = (*FIRST_STAGES, "bl31", "optee", "opensbi", "bootloader")
STAGES = Table(
    {
        "rom": [
            r"RomBOOT$",
            r"Format: Log Type - Time",
            r"F0: [0-9A-F]{4} [0-9A-F]{4}",
            r"(?:GX[A-Z]{1,2}|G12[AB]|SM1|AXG|TL1):BL1?:",
            r"BootROM[ :-]+\d",
        ],
        "ddr": [
            r"DDR (?:Version |V\d|[0-9a-f]{8,10} )",
            r"DDR training \.\.\.",
            r"U-Boot TPL \d",
        ],
        "spl": [
            rf"{_NOISE}U-Boot SPL {_RELEASE}",
            r"NOTICE: +(?:BL[12]: v\d|CPU: STM32|Booting Trusted Firmware)",
            r"B - +\d+ - SBL1, Start",
            r"BL2 Built ?:",
            r"AT91Bootstrap \d",
            r"(?:Xilinx )?Zynq ?(?:MP )?First Stage Boot Loader",
            r"Xilinx (?:First Stage Boot Loader|Versal Platform Loader)",
            r"Texas Instruments X-Loader \d",
            r"HELLO! S?BOOT0? is starting",
            r"Boot1 Release Time",
            r"FSBL \w+:",
            r"\[L4T TegraBoot\] \(version",
            r"(?:I> )?MB1 \(\w*version",
            r"coreboot-\S+ .*bootblock starting",
            r"RPi: BOOTLOADER release",
            r"(?:\w+ )?Preloader \d",
        ],
        "bl31": [r"N\S{4,5}: +BL3-?1: v\d", r"(?:NOTICE|INFO): +SP_MIN: (?:v\d|Initializing)"],
        "optee": [r"(?:I/TC:[\d ]*|INFO: +TEE-CORE:) ?(?:OP-TEE version|Initializing \()"],
        "opensbi": [r"OpenSBI v?\d"],
        "bootloader": [
            rf"{_NOISE}U-Boot {_RELEASE}",
            r"barebox 20\d\d\.",
            r"Starting depthcharge on ",
            r"CFE version \d",
            r"RedBoot\(tm\) bootstrap",
            r"(?:Jetson )?UEFI firmware \(version",
            r"GNU GRUB +version",
            r"SeaBIOS \(version",
        ],
        "autoboot": [
            r"(?:Hit|Press) .{1,50} to (?:stop|abort|interrupt) auto-?boot",
            r"Autoboot(?:ing)? in \d",
        ],
        "handoff": [
            r"Starting kernel ?(?:\.\.\.|$|at )",
            r"Uncompressing Linux\.\.\.",
            r"EFI stub: Booting Linux Kernel",
            r"## Transferring control to Linux",
            r"jumping to kernel",
        ],
        "kernel": [r"Booting Linux on ", r"Linux version \d+\.\d+"],
        "rootfs": [r"VFS: Mounted root "],
        "init": [
            r"Freeing (?:unused kernel|init memory)",
            r"Run \S+ as init process",
            r"INIT: version \d",
            r"systemd\[1\]: systemd \d+\S* running",
            r"init: (?:init first stage started|Console is alive)",
            r"init started: BusyBox",
            r"OpenRC \S+ is starting",
        ],
    }
)


class Hint(StrEnum):
    """Lines that are no stage, but bear on the state or on how the next banner is read."""

    RESTART = "restart"
    HALT = "halt"
    SECOND_LOADER = "second_loader"
    DOWNLOAD = "download"
    ROM_WAITS = "rom_waits"
    SHELL = "shell"
    SERVICE = "service"


HINTS = Table(
    {
        Hint.RESTART: [
            r"(?:reboot: )?Restarting system",
            r"(?:kexec_core: |kexec: )?Starting new kernel",
            r"resetting \.\.\.",
            r"Rebooting in \d+ seconds",
            r"sysrq: (?:SysRq : )?Resetting",
        ],
        Hint.HALT: [r"(?:reboot: )?(?:System halted|Power down)\.?$"],
        Hint.SECOND_LOADER: [r"Starting ATF on ARM64 core"],  # TI K3 runs an SPL on each core
        Hint.DOWNLOAD: [
            r"RKUSB: LUN ",
            r"UMS: LUN ",
            r"Enter(?:ing)? fastboot",
            r"SDP: handle req",
        ],
        Hint.ROM_WAITS: [r"C{8,}$"],  # a TI boot ROM asks for an XMODEM transfer
        Hint.SHELL: [r"BusyBox v\S+ .{0,80}built-in shell"],
        Hint.SERVICE: [r"\[ +(?:OK|ok) +\] ", r"Starting [\w -]+(?::|\.\.\.)", r"procd: - "],
    }
)

LOGIN_PROMPT = re.compile(
    r"(?![Ll]ast )(?:[\w.()-]{1,64} )?[Ll]ogin:(?: {1,2}\S+(?: \(automatic login\))?)?$"
    r"|(?!(?i:last|failed|accepted|invalid|auto\w*) )[\w.()-]{1,64} login: \S.*"
    r"|Please press Enter to activate this console"
    r"|(?:Give root password|Press Enter) for (?:system )?maintenance"
)
_THEN_COMMAND = r"(?: +(?P<command>.*))?$"
SHELL_PROMPT = re.compile(
    r"(?:(?:\d+\|)?(?!barebox)[\w.-]*@[\w.()-]+(?::[^\s#$]*| [~/][^\s#$]*)? ?[#$%]"
    r"|\[[\w.-]+@[^\]]{1,100}\] ?[#$]"
    r"|(?:\d+\|)?(?:[\w.()-]+:)?[~/][^\s#$:]* ?[#$]"
    r"|-?(?:ba)?sh-\d\.\d+[#$]"
    rf"|\(initramfs\)){_THEN_COMMAND}"
)
BOOTLOADER_PROMPT = re.compile(
    r"(?:(?:[\w-]*\w)?=>|(?:[\w-]+ ){0,3}[Uu]-?[Bb]oot(?:-\w+)? ?[>#]"
    rf"|barebox(?:@[^:]{{1,80}})?:/\S*|(?:CFE|RedBoot|grub)>){_THEN_COMMAND}"
)
# These two could be anything, so they count only at the stage where such a prompt is due.
BARE_SHELL_PROMPT = re.compile(rf"(?:[\w.-]+ ?)?[#$]$|[#$]{_THEN_COMMAND}")
VENDOR_BOOTLOADER_PROMPT = re.compile(
    r"(?:<\w+>$|[\w(\[][\w().:\]-]{1,24}(?: [\w().-]{1,16}){0,2}(?<!-) ?(?:>>?|#))"
    r"(?: +(?P<command>[a-z].*))?$"
)

_OOPS = CrashKind("oops", Severity.SEVERE)
_TEE = r"(?:E/TC:[\d? ]*|ERROR: +(?:\[\w+\] )?TEE-CORE: ?)"
TAUGHT_CRASH = CrashKind("custom", Severity.SEVERE)
CRASHES = Table(
    {
        CrashKind("panic", Severity.FATAL): [
            r"Kernel [Pp]anic ?(?:- not syncing|: )",
            r"---\[ end Kernel panic",
        ],
        _OOPS: [
            r"Unable to handle kernel ",
            r"CPU \d+ Unable to handle kernel ",
            r"BUG: (?:[Uu]nable to handle |[Kk]ernel NULL pointer|stack guard page)",
            r"Internal error: .*\[#\d+\]",
            r"Oops(?:: [0-9a-f]{4}\b|.*\[#\d+\])",
            r"Unhandled fault: .* at 0x",
            r"Unhandled kernel unaligned access",
            r"(?:Kernel bug detected|Reserved instruction in kernel code)\[#",
            r"(?:Data|Instruction) bus error, epc",
            r"(?:general protection fault|invalid opcode|divide error|double fault).*\[#\d+\]",
            r"SError Interrupt on CPU",
            r"Bad mode in .{1,30} handler detected",
            r"Insufficient stack space to handle exception",
        ],
        CrashKind("soft_lockup", Severity.SEVERE): [r"(?:(?:NMI )?watchdog: )?BUG: soft lockup"],
        CrashKind("hard_lockup", Severity.SEVERE): [
            r"(?:(?:NMI )?watchdog: )?(?:CPU\d+: )?Watchdog detected hard LOCKUP",
            r"watchdog: CPU \d+ (?:self-)?detected hard LOCKUP",
        ],
        CrashKind("rcu_stall", Severity.SEVERE): [
            r"(?:rcu: )?INFO: rcu_\w+ (?:self-)?detected (?:expedited )?stall"
        ],
        CrashKind("bug", Severity.SEVERE): [r"[Kk]ernel BUG (?:at |\[#)", r"BUG: failure at "],
        CrashKind("bug", Severity.SURVIVABLE): [
            r"BUG: (?:scheduling while atomic|sleeping function|spinlock|rwlock|Bad (?:page|rss)"
            r"|K[A-Z]+: |workqueue lockup|using \S+ in preemptible)"
        ],
        CrashKind("hung_task", Severity.SURVIVABLE): [r"INFO: task .{1,40} blocked for more than"],
        CrashKind("oom", Severity.SURVIVABLE): [
            r".{1,20} invoked oom-killer: ",
            r"(?:Memory cgroup o|O)ut of memory(?: \(\w+\))?: Kill",
        ],
        CrashKind("bootloader_abort", Severity.FATAL): [
            r"(?:data abort|prefetch abort|undefined instruction|software interrupt)$",
            r'"(?:Synchronous Abort|Error)" handler, esr',
            r"Unhandled exception: (?:Load|Store|Instruction|Illegal|Breakpoint|Environment)",
            r"(?:General Protection|Invalid Opcode \(Undefined Opcode\)|Divide Error)$",
            r"EIP: [0-9a-f]{4}:\[<[0-9a-f]+>\] EFLAGS",
            r"unable to handle (?:NULL pointer dereference|paging request) at address",
            r"[AD]ABT \(current EL\) exception",
            r"Synchronous Exception at 0x",
            r"!!!! (?:X64|IA32) Exception Type",
        ],
        CrashKind("bootloader_halt", Severity.FATAL): [
            r"### ERROR ### Please RESET the board",
            r"[ST]PL: failed to boot from all boot devices",
            r"initcall (?:sequence \w+ )?failed at call",
        ],
        CrashKind("firmware_panic", Severity.FATAL): [
            r"PANIC (?:in EL3|at PC ?:)",
            r"Unhandled (?:Interrupt )?Exception (?:in EL3|from (?:lower )?EL)",
            r"ASSERT: \S+[: ]",
            r"ERROR: +BL2: Failed to load image",
            r"sbi_trap_error: hart\d+: .*(?:failed|error)",
        ],
        CrashKind("tee_panic", Severity.FATAL): [
            rf"{_TEE}(?:Panic(?: at | '|$)|[Cc]ore [\w-]+abort at |[Aa]ssertion '.*' failed)"
        ],
        CrashKind("warning", Severity.WARNING): [
            r"WARNING: (?:CPU: \d+ PID: \d+ at |at \S+:\d+|\S+:\d+ at \S+\+0x)",
            r"WARNING: (?:possible \w+ locking|inconsistent lock state|suspicious RCU)",
        ],
    }
)
