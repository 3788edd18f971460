"""Follow a console line by line. The same code reads a live board and a saved log."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from firmhand.console.boot import signs
from firmhand.console.boot.signs import CrashKind, Hint, Severity, State
from firmhand.console.boot.stamps import Said, said

Matcher = Callable[[str], bool]

_PROMPT_STAGES = {State.UBOOT: "bootloader_prompt", State.LOGIN: "login", State.ACTIVE: "shell"}
_LINUX_STAGES = frozenset(["kernel", "rootfs", "init", "login", "shell"])
_ASKS_VERSION = re.compile(r"(?:^|[ >#])ver(?:s|si|sio|sion)?$")
_REPLAYS_KERNEL_LOG = re.compile(r"\b(?:dmesg|logread|journalctl|kmsg)\b")
_QUOTES_TEXT = re.compile(
    r"(?!.*(?:[>;&]|\btee\b))(?:sudo )?(?:echo |printf |strings |journalctl .*-b ?-\d"
    r"|(?:cat|z?e?grep|head|less|more|tail(?! -\w*[fF])) .*"
    r"(?:pstore|ramoops|last_kmsg|/var/log/|\.log\b|\.txt\b))"
)
_OPENS_CONSOLE = re.compile(
    r"(?:sudo )?(?:picocom|minicom|microcom|screen|tio|cu|telnet|qemu-\S+) "
)
_PROMPT_OWNER = re.compile(r"(?:\d+\|)?([^:#$ ~/]*)")
_QUOTE_OPENS = re.compile(r"""(?:["'`]|\.(?:log|txt):(?:\d+:)?) ?$""")
_PROMPT_MARK = re.compile(r"[#$%>]|^\(initramfs|^barebox")
_CRASH_AFTER_PROMPT = re.compile(
    r"([^#$]*[#$]|\S+ login:) ((?:Kernel panic - |Unable to handle kernel |Internal error: ).*)"
)
_PROGRESS = re.compile(r".*(?:\.\.\.|##) *|Loading: [*#T ]*")
_REMEMBERED_CRASHES = 1000
_DIGITS = re.compile(r"\d+")


class Meaning(NamedTuple):
    """What one line means. Most lines mean nothing."""

    said: Said
    new_boot: bool = False  # it is the first line of a boot
    stage: str | None = None  # which this boot reaches here for the first time
    crash: CrashKind | None = None
    warning: bool = False  # it opens a kernel warning, which is no crash
    shows_life: bool = False  # a prompt, a new stage or a service that starts
    ends_boot: bool = False  # it announces a restart or a halt
    is_before: bool = False  # its stage or prompt is in `said.before`

    @property
    def fatal(self) -> bool:
        return self.crash is not None and self.crash.severity == Severity.FATAL


class BootWatcher:
    """`state` is what the lines so far show. Feed whole, printable lines, each once."""

    def __init__(
        self,
        crash_patterns: Sequence[Matcher] = (),
        prompts: Sequence[tuple[State, Matcher]] = (),
    ) -> None:
        self._crash_patterns, self._prompts = crash_patterns, prompts
        self._previous = self._host = ""
        self._forget_boot(State.UNKNOWN)

    def expect_boot(self) -> None:
        """After a reset whose boot has been begun already, so that its banner begins no other."""
        self._forget_boot(State.BOOTING)
        self._is_expected = True

    def _forget_boot(self, state: State) -> None:
        self._running = state
        self._crash_times: dict[str, float | None] = {}  # by text
        self._reached: dict[str, str] = {}  # each stage's first line
        self._crash: Severity | None = None  # of one that no life has followed
        self._shell_owner: str | None = None  # user@host, from the last prompt
        self._command = ""  # the last one typed at a prompt
        self._is_expected = self._has_ended = self._second_loader_due = False

    @property
    def state(self) -> State:
        return State.CRASHED if self._crash else self._running

    @property
    def state_but_for_crash(self) -> State:
        return self._running

    @property
    def stage(self) -> str | None:
        """The last that this boot has reached."""
        return next(reversed(self._reached), None)

    def feed(self, line: str) -> Meaning:
        words = _apart_from_prompt(said(line))
        # A kernel message may break in on a prompt, which then counts first.
        earlier = self._prompt(words, words.before) if words.before else None
        meaning = self._read(words) if words.text else None
        self._previous = words.text or self._previous
        if meaning and earlier and earlier.stage and meaning.crash:
            return meaning._replace(stage=earlier.stage, is_before=True)
        return meaning or (earlier._replace(is_before=True) if earlier else Meaning(words))

    def _read(self, words: Said) -> Meaning | None:
        text = words.text
        if words.kernel_s is None and (meaning := self._prompt(words, text)):
            return meaning
        if self._command and _QUOTES_TEXT.match(self._command):
            return None
        if words.before and _QUOTE_OPENS.search(words.before):
            return None
        if kind := signs.CRASHES.find(text):
            return self._crashed(words, kind)
        # A bootloader that crashes does not first finish its line of progress.
        progress = None if self._in_linux or words.kernel_s else _PROGRESS.match(text)
        if progress and (kind := signs.CRASHES.find(text[progress.end() :])):
            return self._crashed(words, kind)
        if any(matches(text) for matches in self._crash_patterns):
            return self._crashed(words, signs.TAUGHT_CRASH)
        if stage := signs.STAGES.find(text):
            return self._at_stage(words, stage)
        if hint := signs.HINTS.find(text):
            return self._hinted(words, hint)
        return None

    @property
    def _in_linux(self) -> bool:
        return not _LINUX_STAGES.isdisjoint(self._reached)

    def _crashed(self, words: Said, kind: CrashKind) -> Meaning | None:
        if self._is_told_again(words):
            return None
        if kind.severity == Severity.WARNING:
            return Meaning(words, warning=True)
        if kind.name.startswith("bootloader") and self._in_linux and not self._has_ended:
            return None
        if kind.name == "firmware_panic" and words.text.startswith("ASSERT") and self._in_linux:
            return None  # drivers and applications print that word too
        is_replayed = _REPLAYS_KERNEL_LOG.search(self._command)
        if kind.severity == Severity.FATAL:
            self._crash = kind.severity
        elif kind.severity == Severity.SEVERE and not is_replayed:
            self._crash = self._crash or kind.severity
        return Meaning(words, crash=kind)

    def _is_told_again(self, words: Said) -> bool:
        """By `dmesg` or a late console: the same words, with the same time or with none."""
        first_s = self._crash_times.get(words.text)
        if len(self._crash_times) < _REMEMBERED_CRASHES:
            self._crash_times.setdefault(words.text, words.kernel_s)
        return first_s is not None and words.kernel_s in (None, first_s)

    def _at_stage(self, words: Said, stage: str) -> Meaning | None:
        if stage == "bootloader" and _ASKS_VERSION.search(self._previous):
            return None
        if new_boot := self._begins_boot(stage, words.text):
            self._forget_boot(State.BOOTING)
        if stage == "spl" and stage in self._reached:
            self._second_loader_due = False
        if stage == "handoff" and not self._in_linux:
            self._running = State.BOOTING
        if stage in self._reached or not self._reached.keys().isdisjoint(("login", "shell")):
            return None
        self._running = State.BOOTING
        return self._reach(words, stage, new_boot=new_boot)

    def _begins_boot(self, stage: str, text: str) -> bool:
        reached = self._reached
        if self._has_ended or self._crash == Severity.FATAL:
            return True
        if not reached:
            return not self._is_expected and stage not in ("rootfs", "init")
        if stage in ("rootfs", "init"):
            return False
        if stage == "kernel":
            # A late console and `dmesg` both repeat the banner, with no bootloader before it.
            if not self._in_linux or _REPLAYS_KERNEL_LOG.search(self._command):
                return False
            is_silent_loader = next(iter(reached)) in _LINUX_STAGES
            return is_silent_loader and (self.stage != "kernel" or self._repeats(stage, text))
        if self._in_linux:
            return stage != "handoff" or stage in reached
        if stage not in signs.FIRMWARE_STAGES:
            return False
        if stage in signs.FIRST_STAGES and not reached.keys() <= set(signs.FIRMWARE_STAGES[:-1]):
            return True
        if stage == "spl" and self._second_loader_due:
            return False
        is_first = stage == next(iter(reached))
        return (is_first or "handoff" in reached) and self._repeats(stage, text)

    def _repeats(self, stage: str, text: str) -> bool:
        """One stage can have several banners, and noise can change the end of one."""
        first = self._reached.get(stage, "")
        return _DIGITS.sub("", first)[:10] == _DIGITS.sub("", text)[:10]

    def _reach(self, words: Said, stage: str | None, *, new_boot: bool = False) -> Meaning:
        self._crash = None
        if stage is None or stage in self._reached:
            return Meaning(words, shows_life=True)
        self._reached[stage] = words.text
        return Meaning(words, new_boot, stage, shows_life=True)

    def _hinted(self, words: Said, hint: Hint) -> Meaning | None:
        match hint:
            case Hint.RESTART | Hint.HALT:
                self._has_ended = True
                self._running = State.BOOTING if hint == Hint.RESTART else State.UNKNOWN
                return Meaning(words, ends_boot=True)
            case Hint.SECOND_LOADER:
                self._second_loader_due = True
            case Hint.DOWNLOAD if not self._in_linux:
                self._running = State.UBOOT
                return self._reach(words, "download")
            case Hint.ROM_WAITS if self._running not in _PROMPT_STAGES:
                self._running, self._has_ended = State.MASKROM, True
            case Hint.SHELL:
                return self._at_prompt(words, State.ACTIVE, "")
            case Hint.SERVICE if self._crash != Severity.FATAL:
                if self._running == State.UNKNOWN and not self._has_ended:
                    self._running = State.BOOTING
                return self._reach(words, None)
        return None

    def _prompt(self, words: Said, text: str) -> Meaning | None:
        for state, matches in self._prompts:
            if matches(text) or matches(f"{text} "):
                return self._at_prompt(words, state, "")
        if signs.LOGIN_PROMPT.match(text):
            return self._at_prompt(words, State.LOGIN, "")
        if not _PROMPT_MARK.search(text):
            return None
        if found := signs.SHELL_PROMPT.match(text):
            return self._at_shell(words, text, found["command"] or "")
        is_dead = self._crash == Severity.FATAL
        in_linux = self._in_linux and not self._has_ended
        if (is_dead or not in_linux) and (found := signs.BOOTLOADER_PROMPT.match(text)):
            return self._at_prompt(words, State.UBOOT, found["command"])
        if is_dead or self._has_ended:
            return None
        if in_linux or self.stage == "handoff":
            is_due = self.stage != "kernel" and (in_linux or len(text) == 1)
            state, found = State.ACTIVE, signs.BARE_SHELL_PROMPT.match(text) if is_due else None
            if found and found["command"] and not _looks_typed(found["command"]):
                return None
        else:
            is_due = self.stage in ("bootloader", "autoboot", "bootloader_prompt")
            state = State.UBOOT
            found = signs.VENDOR_BOOTLOADER_PROMPT.match(text) if is_due else None
        return self._at_prompt(words, state, found["command"]) if found else None

    def _at_shell(self, words: Said, prompt: str, command: str) -> Meaning | None:
        """A log that was copied from a terminal holds the prompts of the host too."""
        owner = _PROMPT_OWNER.findall(prompt)[0]
        if not self._reached and _OPENS_CONSOLE.match(command):
            self._host = owner
        is_dead = self._crash == Severity.FATAL and not self._has_ended
        if (owner and owner == self._host) or (is_dead and owner != self._shell_owner):
            return None
        meaning = self._at_prompt(words, State.ACTIVE, command)
        self._shell_owner = owner
        return meaning

    def _at_prompt(self, words: Said, state: State, command: str | None) -> Meaning:
        is_over = self._has_ended or self._crash == Severity.FATAL
        # A shell that answers after the words of a panic has only printed them.
        if new_boot := is_over and (state != State.ACTIVE or self._has_ended):
            self._forget_boot(state)
        self._running, self._command = state, command or ""
        return self._reach(words, _PROMPT_STAGES[state], new_boot=new_boot)


def _apart_from_prompt(words: Said) -> Said:
    """A kernel that prints no times can crash in on a prompt too."""
    found = _CRASH_AFTER_PROMPT.match(words.text)
    if found is None or not (
        signs.SHELL_PROMPT.match(found[1]) or signs.LOGIN_PROMPT.match(found[1]) or found[1] in "#$"
    ):
        return words
    return words._replace(before=found[1], text=found[2])


def _looks_typed(command: str) -> bool:
    """Not a comment or a banner's frame, which also begin with #."""
    return (command[0].islower() or command[0] in "./") and not command.endswith(("#", "."))
