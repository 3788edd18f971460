"""Ask a board whose state is in doubt, without stopping autoboot or repeating a command."""

from firmhand.bench.linux.talk import CTRL_U, Talk
from firmhand.bench.linux.tracker import SETTLED, State
from firmhand.console.prompts import asks_for_password

_COUNTDOWN_S = 1.3  # autoboot's countdown prints once a second
_LISTEN_S = 6.0
_ECHO_S = 0.25
_REFUSAL_S = 8.0
_CTRL_A = "\x01"


def probe(talk: Talk) -> None:
    ear, tracker = talk.ear, talk.ear.tracker
    before = tracker.state

    def may_type() -> bool:
        return tracker.has_heard_kernel or ear.quiet_s > _COUNTDOWN_S

    talk.wait(lambda: tracker.state != before or may_type(), _LISTEN_S)
    is_loading = tracker.state == State.BOOTING and not tracker.has_heard_kernel
    if tracker.state in SETTLED or is_loading or ear.is_garbled:
        return
    enter, echoes = _safe_enter(talk)
    talk.type(enter)
    talk.wait(lambda: tracker.state in SETTLED or _rests(talk), talk.answer_s)
    if tracker.state in SETTLED or tracker.state == State.BOOTING:
        return
    if asks_for_password(ear.unfinished):
        talk.type("\r")
    if asks_for_password(ear.unfinished) or (b"\n" in ear.heard and not echoes):
        talk.wait(lambda: tracker.state in SETTLED, _REFUSAL_S)  # a login left half done
    if tracker.state in SETTLED or ear.is_garbled:
        return
    is_heard = echoes or bool(ear.heard)
    if ear.unfinished.strip() and talk.greet():
        return
    if is_heard:
        talk.note_hung("it echoes, but shows no prompt: a program may hold the console")
    elif before != State.UNKNOWN:
        talk.note_hung("it does not answer")
    else:
        tracker.is_mute = True


def _rests(talk: Talk) -> bool:
    return b"\n" in talk.ear.heard and bool(talk.ear.unfinished) and talk.ear.quiet_s > _ECHO_S


def _safe_enter(talk: Talk) -> tuple[str, bool]:
    """A bare Enter makes U-Boot repeat a command, and a blank one is a name to getty.

    U-Boot answers Ctrl-A, by moving its cursor or echoing it, and getty does not.
    """
    ear = talk.ear
    for keys in (CTRL_U, f" {_CTRL_A}"):
        talk.type(keys)
        talk.wait(lambda: None, _ECHO_S)
    if bytes(ear.heard) in (b" ", b" ^A"):
        return f"{CTRL_U}\r", True
    return " \r", bool(ear.heard)
