"""Run a command at U-Boot's prompt."""

import time
from dataclasses import replace

from firmhand.bench.linux.talk import CTRL_C, CTRL_U, Ending, Ran, Talk, new_token
from firmhand.console import boot, uboot
from firmhand.model.deadline import Deadline
from firmhand.model.errors import FirmhandError

_TRIES = 4
_BURST = 16  # U-Boot polls a UART whose FIFO holds no more
_LEFT_AFTER_S = 0.7  # with no status by then, a banner or a crash was more than output
_REJECTED_AFTER_S = 0.5
_STOP_S = 3.0
_BELL = b"\a"


def run(talk: Talk, command: str, deadline: Deadline) -> Ran:
    ear, token = talk.ear, new_token()
    talk.wait(lambda: ear.unfinished, talk.answer_s)
    prompt = ear.unfinished
    _type_checked(talk, uboot.command_line(command, token))
    with ear.changed:
        ear.withheld = []
    ending = None
    try:
        talk.type("\r")
        ending = _await_end(talk, command, token, prompt, deadline)
        if ending == Ending.TIMEOUT:
            printed, notes = bytes(ear.heard), _cut_short(talk)
            talk.type(CTRL_C)
            is_back = talk.wait(lambda: ear.heard and ear.rests_at_prompt, _STOP_S)
            return Ran(
                ending if is_back else Ending.STUCK, uboot.output(printed, token), notes=notes
            )
        ran = Ran(ending, uboot.output(bytes(ear.heard), token), notes=_cut_short(talk))
        status = talk.answer(lambda frame: uboot.status(frame, token))
    except FirmhandError as error:
        raise error.after("The command may have run; it will not be sent again.") from None
    finally:
        lines = ear.release(are_output=ending not in (Ending.REBOOTED, None))
    if ending == Ending.REBOOTED:
        if any(boot.BootWatcher().feed(line.text).fatal for line in lines):
            return replace(ran, ending=Ending.CRASHED, output=b"", crash=[x.text for x in lines])
        return ran
    # A blank makes U-Boot forget the command, which a bare Enter would repeat.
    talk.wait(lambda: ear.unfinished, talk.answer_s)
    talk.ask_once(" \r", lambda _: None)
    if status and status.isdecimal():
        return replace(ran, exit_status=int(status))
    return replace(ran, ending=Ending.UNCONFIRMED, output=ran.output.removesuffix(prompt.encode()))


def _cut_short(talk: Talk) -> list[str]:
    note = f"Only the first {len(talk.ear.heard):,} bytes are given; `timeline` has the rest."
    return [note] * talk.ear.has_heard_too_much


def _type_checked(talk: Talk, line: str) -> None:
    """U-Boot would run a line that was cut short or damaged, so its echo is read before Enter."""
    for _ in range(_TRIES):
        talk.wait_for_link()
        talk.ear.sifter.expect_echo(line, time.time())
        if all(_is_echoed(talk, line[at : at + _BURST]) for at in range(0, len(line), _BURST)):
            return
        is_full = _BELL in talk.ear.heard
        talk.ask_once(f"{CTRL_U}{CTRL_C}", lambda _: None)
        if is_full:
            raise FirmhandError(
                "bad_argument",
                "The command is longer than this U-Boot's line, which would cut it short.",
                "Split it, or build it up in variables with `setenv`.",
            )
    raise FirmhandError(
        "no_answer", "U-Boot does not echo the command as it was typed.", "Check the link."
    )


def _is_echoed(talk: Talk, text: str) -> bool:
    talk.type(text, shown=True)
    talk.wait(lambda: len(talk.ear.heard) >= len(text), talk.answer_s)
    return talk.ear.heard == text.encode()


def _await_end(talk: Talk, command: str, token: str, prompt: str, deadline: Deadline) -> Ending:
    ear, scout, openings = talk.ear, boot.BootWatcher(), talk.ear.openings
    scouted, sign_s = 0, float("inf")

    def ending() -> Ending | None:
        nonlocal scouted, sign_s
        if talk.answer(lambda frame: uboot.status(frame, token)):
            return Ending.FINISHED
        for line in (ear.withheld or [])[scouted:]:
            meaning = scout.feed(line.text)
            is_asked_for = meaning.stage == "bootloader" and "version" in command
            is_stage = meaning.stage and scout.state == boot.State.BOOTING and not is_asked_for
            if is_stage or meaning.fatal or meaning.ends_boot:
                sign_s = min(sign_s, time.monotonic())
            scouted += 1
        if time.monotonic() > sign_s + _LEFT_AFTER_S:
            return Ending.REBOOTED
        is_back = ear.unfinished == prompt and b"\n" in ear.heard
        if is_back and ear.quiet_s > _REJECTED_AFTER_S and sign_s == float("inf"):
            return Ending.UNCONFIRMED
        return Ending.TIMEOUT if deadline.passed() else None

    found = talk.wait(ending, float("inf")) or Ending.TIMEOUT
    if ear.openings != openings or not talk.console.is_open:
        raise FirmhandError(
            "console_lost",
            "The console, or some of its output, was lost while the command ran, and U-Boot keeps "
            "no copy.",
            "`timeline` shows what arrived.",
        )
    return found
