"""Gather the lines of a crash report into a summary."""

import re
from dataclasses import dataclass, field

from firmhand.console.boot.signs import CrashKind, Severity

_MAX_FRAMES = 32
_MAX_HEADING_LINES = 60  # between a report's first line and a second that names the same crash
_MAX_STRAY_LINES = 12  # in a row, before a report with no closing line counts as over

_SYMBOL = r"([A-Za-z_$.][\w.$]*)"
_OFFSET = r"\+0x[0-9a-f]+/0x[0-9a-f]+"
_MODULE = r"(?: \[\w+\])?"
_ADDRESS = r"\[<? ?[0-9a-f]{8,16} ?>?\]"
_PC_FUNCTION = re.compile(
    rf"(?:PC is at |pc ?: |[RE]IP: (?:\w{{4}}:)?|EIP is at |epc *: (?:[0-9a-f]+ )?|NIP )"
    rf"(?:{_ADDRESS} +)*{_SYMBOL}{_OFFSET}"
)
_NAMED_FUNCTION = re.compile(rf"WARNING: .* {_SYMBOL}{_OFFSET}|.* at \S+:\d+ <(\w+)>")
_PC_ADDRESS = re.compile(
    r"(?:reloc pc|pc|elr|ELR|\* PC|EPC|EIP|RIP|elr_el3|PANIC at PC) *[:=] *"
    r"(?:\w{4}:)?(?:\[<)?(?:0x)?([0-9a-f]{8,16})\b"
)
_PROCESS = re.compile(
    r"CPU: \d+ (?:UID: \d+ )?PID: \d+ Comm: (.+?) (?:Not tainted|Tainted|Kdump)"
    r"|.*Kill(?:ed)? process \d+ \((.+?)\)"
    r"|INFO: task (.+):\d+ blocked"
)
_ARM_FRAME = re.compile(
    rf"(?:{_ADDRESS} )?\(?{_SYMBOL}(?:{_OFFSET})?{_MODULE}\)? from "
    rf"(?:{_ADDRESS} )?\(?{_SYMBOL}{_OFFSET}"
)
_FRAME = re.compile(rf"(?:{_ADDRESS} +)*\(?{_SYMBOL}{_OFFSET}")
_BARE_FRAME = re.compile(
    r"(?:[PL][CR]:\s*)?\[< ?([0-9a-f]{8,16}) ?>\]$|(?:E/TC:[\d? ]* |\d+: EL\d: )0x([0-9a-f]+)$"
)
_REPORT_TEXT = re.compile(
    r".*\b(?:0x)?[0-9a-f]{8,16}\b|\? |</?[A-Z]+>|\[ *\d+\] |E/TC|rcu:|Node \d|.*:\d+(?:kB)? "
)
_NEXT_TASK = re.compile(r"Task dump for CPU|NMI backtrace for cpu|CPU: \d+ .*PID: ")
_OTHER_CPUS = re.compile(r"CPU\d+: stopping|SMP: stopping secondary")
_CLOSING = re.compile(r"---\[ end |.*Killed process \d+")
# Frames that report or wait, and so are never the place to look.
_MACHINERY = re.compile(
    r"_*(?:0x|dump_|show_|unwind_|walk_stack|v?panic|nmi_|warn|report_bug|die\b|schedule|switch_to"
    r"|io_schedule|might_|kasan_|print_|mutex_lock|rwsem_|down|wait_for_)"
)
_STALLS = ("rcu_stall", "soft_lockup", "hard_lockup")
# A stall is reported from the timer's interrupt, and the code at fault is what that interrupted.
_INTERRUPT_ENTRY = re.compile(
    r"__irq_(?:svc|usr)$|el[01][ht]?(?:_64)?_irq$|(?:asm_sysvec_)?apic_timer_interrupt$"
)


@dataclass
class Crash:
    line: int
    boot: int
    kind: str
    text: str
    fatal: bool
    went_on: bool = False
    function: str | None = None
    pc: str | None = None
    process: str | None = None
    call_trace: list[str] = field(default_factory=list)  # the innermost first


class Report:
    """Takes the lines after a crash's first, for as long as they belong to it."""

    def __init__(self, crash: Crash) -> None:
        self.crash = crash
        self.is_open = True
        self._lines = self._strays = 0
        self._trace_is_whole = self._function_is_named = False
        self._may_blame = crash.kind not in (*_STALLS, "oom")
        self.take(crash.text)

    def is_continued_by(self, kind: CrashKind, text: str) -> bool:
        """One failure is often named twice, such as by `kernel BUG` and then `Internal error`."""
        crash = self.crash
        if crash.fatal:
            return kind.severity == Severity.FATAL
        if kind.name == crash.kind == "oom":
            return "invoked" in crash.text and "invoked" not in text
        is_heading = self.is_open and not crash.call_trace and self._lines < _MAX_HEADING_LINES
        return is_heading and kind.name == "oops" and crash.kind in ("oops", "bug")

    def take(self, text: str) -> None:
        self._lines += 1
        is_known = self._take_frame(text) or self._take_detail(text)
        self._strays = 0 if is_known or _REPORT_TEXT.match(text) else self._strays + 1
        if _CLOSING.match(text) or self._strays > _MAX_STRAY_LINES:
            self.is_open = False

    def _take_detail(self, text: str) -> bool:
        crash = self.crash
        if crash.call_trace and _NEXT_TASK.match(text) and crash.kind == "rcu_stall":
            # The stalled task is dumped after RCU's own thread.
            if "rcu_gp_kthread" in crash.call_trace:
                crash.call_trace.clear()
                self._trace_is_whole = False
            else:
                self._trace_is_whole = True
        elif crash.call_trace and (_NEXT_TASK.match(text) or _OTHER_CPUS.match(text)):
            self._trace_is_whole = True
        if (found := _PROCESS.match(text)) and (crash.process is None or found[2]):
            crash.process = found[found.lastindex or 0]
        if self._trace_is_whole:
            return False
        if found := _PC_FUNCTION.match(text) or _NAMED_FUNCTION.match(text):
            if not self._function_is_named:
                crash.function, self._function_is_named = found[found.lastindex or 0], True
        elif (found := _PC_ADDRESS.match(text)) and (crash.pc is None or "reloc" in text):
            crash.pc = f"0x{found[1]}"  # U-Boot's address before relocation is the one in its ELF
        return found is not None

    def _take_frame(self, text: str) -> bool:
        trace = self.crash.call_trace
        if found := _ARM_FRAME.match(text):
            names = [found[2]] if trace[-1:] == [found[1]] else [found[1], found[2]]
        elif found := _FRAME.match(text):
            names = [found[1]]
        elif found := _BARE_FRAME.match(text):
            names = [f"0x{found[1] or found[2]}"]
        else:
            return False
        if not self._trace_is_whole:
            for name in names:
                self._add_frame(name)
        return True

    def _add_frame(self, name: str) -> None:
        crash = self.crash
        if crash.kind in _STALLS and not self._may_blame and _INTERRUPT_ENTRY.match(name):
            crash.call_trace.clear()
            self._may_blame = True
        elif self._may_blame and crash.function is None and not _MACHINERY.match(name):
            crash.function = name
        if len(crash.call_trace) < _MAX_FRAMES:
            crash.call_trace.append(name)
