"""Log in at a console. A password that has been refused is not tried again."""

from firmhand.bench.linux.talk import CTRL_C, CTRL_U, Talk
from firmhand.bench.linux.tracker import State
from firmhand.config.project import BoardConfig
from firmhand.console.prompts import asks_for_password, last_words
from firmhand.model.errors import FirmhandError
from firmhand.model.events import Kind

_STEP_S = 30.0  # hashing a password takes a slow board seconds, and so does a refusal
_GETTY_SETTLE_S = 0.25  # it throws away what is typed just after its prompt
_ODD_PROMPT_S = 1.0
_NAME_TRIES = 3


class Login:
    def __init__(self) -> None:
        self._refused: object = None

    def perform(self, talk: Talk, config: BoardConfig) -> None:
        """Returns once something that is no part of a login waits for input."""
        ear = talk.ear
        if "press enter" in ear.tracker.login_prompt.lower():
            _reply(talk, "")
            return
        user, password = _credentials(config)
        attempt = (user, password, ear.closings)
        if attempt == self._refused:
            raise _refused(config, "has already refused")
        talk.wait(lambda: ear.quiet_s > _GETTY_SETTLE_S, 4 * _GETTY_SETTLE_S)
        if ear.tracker.state != State.LOGIN:
            return  # it has logged in by itself
        ear.note(Kind.SENT, [f"logging in as {user}"])
        _type_name(talk, user)
        logins = _reply(talk, "")
        if asks_for_password(_prompt(talk)):
            if password is None:
                talk.type(CTRL_C)
                raise FirmhandError(
                    "password_needed",
                    f"The board asks for the password of {user}.",
                    "Set `login_password_env` to the name of an environment variable that has it.",
                )
            talk.console.finish_line()
            ear.hides_next_line, self._refused = True, attempt
            logins = _reply(talk, password)
        if ear.tracker.logins != logins or asks_for_password(_prompt(talk)):
            raise _refused(config, "has refused")
        self._refused = None


def _credentials(config: BoardConfig) -> tuple[str, str | None]:
    if not config.login_user:
        raise FirmhandError(
            "login_needed",
            "The board is at its login prompt, and no `login_user` is set.",
            "Set `login_user`, and `login_password_env` if that user has a password.",
        )
    if config.login_password_env and config.login_password is None:
        raise FirmhandError(
            "password_needed",
            f"{config.login_password_env} is not set in the environment of firmhand's daemon, "
            "which may be older than yours.",
            "Set it and run `firmhand daemon stop`; the next call starts a daemon that has it.",
        )
    return config.login_user, config.login_password


def _prompt(talk: Talk) -> str:
    """The kernel often still talks while the first login goes on."""
    return last_words(bytes(talk.ear.heard))


def _type_name(talk: Talk, user: str) -> None:
    """A damaged name would use up the one try of the password."""
    for _ in range(_NAME_TRIES):
        talk.type(CTRL_U + user, shown=True)
        if talk.wait(lambda: user.encode() in talk.ear.heard, talk.answer_s):
            return


def _reply(talk: Talk, text: str) -> int:
    """Type a line, and wait for the next prompt. Returns the count of login prompts before it."""
    ear, tracker = talk.ear, talk.ear.tracker
    talk.type(f"{text}\r", shown=True)
    talk.wait(lambda: b"\n" in ear.heard, talk.answer_s)

    def is_prompted() -> bool:
        return (
            tracker.state == State.ACTIVE
            or tracker.logins != logins
            or asks_for_password(_prompt(talk))
            or (bool(_prompt(talk)) and ear.quiet_s > _ODD_PROMPT_S)
        )

    logins = tracker.logins
    talk.wait(is_prompted, _STEP_S)
    return logins


def _refused(config: BoardConfig, has_refused: str) -> FirmhandError:
    secret = f" and the password in {config.login_password_env}"
    return FirmhandError(
        "login_refused",
        f"The board {has_refused} the user {config.login_user}"
        f"{secret if config.login_password_env else ''}, or wants a new password.",
        "A password is tried once, so that no account is locked. Correct it, and run "
        "`firmhand daemon stop` so that the new one is read.",
    )
