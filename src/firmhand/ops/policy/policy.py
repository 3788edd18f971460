"""Decide whether a request may go ahead, and word the question if a person has to."""

import contextlib
import secrets
import threading
from collections import OrderedDict
from pathlib import Path

from firmhand.config import grants, programs
from firmhand.config.grants import Limits, Restriction
from firmhand.config.paths import PROJECT_FILE, user_file
from firmhand.config.project import ProjectConfig, UserConfig, load
from firmhand.model.effects import ACTUATORS, Effect
from firmhand.model.errors import FirmhandError
from firmhand.model.text import printable
from firmhand.ops.policy.request import ASKED_ONCE, Caller, Devices, Request

_OPEN_QUESTIONS = 64
_EXAMPLE_PERIOD = "15m"


class Policy:
    def __init__(self, project: Path) -> None:
        self._project = project
        self._config = ProjectConfig()
        self._lock = threading.RLock()
        self._unrecorded: list[Restriction] = []  # as on a full disk; they hold all the same
        self._answered: set[tuple[str, str]] = set()  # a right and a device
        self._open_questions: OrderedDict[str, str] = OrderedDict()

    def notice(self, config: ProjectConfig) -> None:
        """Remember each restriction on sight, so that an edit alone cannot take it away again."""
        with self._lock:
            if config is not self._config:
                self._config = config
                self._unrecorded += grants.restrictions_of(config)
            if self._unrecorded:
                with contextlib.suppress(FirmhandError):
                    if (accepted := self._accepted()) != grants.read_accepted(self._project):
                        grants.write_accepted(self._project, accepted)
                    self._unrecorded = []

    def _accepted(self) -> list[Restriction]:
        unrecorded = self._unrecorded  # first, since they may be recorded meanwhile
        return list(dict.fromkeys([*grants.read_accepted(self._project), *unrecorded]))

    def limits(self, devices: Devices | None) -> Limits:
        """Those in force: the file's, and any dropped from it without a person's consent."""
        return _limits(self._accepted(), devices) | self._stated(devices)

    def application_start(
        self, devices: Devices, configured: int | None, *, moved: bool = False
    ) -> int | None:
        """The highest seen, until a person has allowed a flash that `moved` it down."""
        keys = [f"board {devices.board}"]
        if place := devices.config.place:
            keys.append(place.identity)
        elif devices.probe_id:
            keys.append(f"probe {devices.probe_id}")
        with self._lock:
            starts = grants.read_application_starts(self._project)
            seen = [] if moved else [starts.get(key) for key in keys]
            start = max((each for each in (configured, *seen) if each is not None), default=None)
            if start is not None and any(starts.get(key) != start for key in keys):
                grants.write_application_starts(self._project, starts | dict.fromkeys(keys, start))
            return start

    def pending_edits(self) -> list[str]:
        return grants.dropped(self._accepted(), self._config)

    def standing_rights(self, device: str | None) -> set[str]:
        granted = {g.right for g in grants.read_grants(self._project) if device in g.devices}
        return granted | {right for right, where in self._answered.copy() if where == device}

    def refusal(self, request: Request, devices: Devices) -> FirmhandError | None:
        """Why no grant would let a request through, if that is so."""
        return _refusal(request, self.limits(devices), PROJECT_FILE)

    def check_effect(self, effect: Effect, devices: Devices | None, caller: Caller) -> None:
        """The part that is known before an operation starts."""
        with self._lock:
            self._check_limits(Request(effect, f"make a `{effect}` call"), devices, caller)

    def check_limits(self, request: Request, devices: Devices, caller: Caller) -> None:
        """For a device that a call works through, while the question is about another."""
        with self._lock:
            self._check_limits(request, devices, caller)

    def check(self, request: Request, devices: Devices, caller: Caller, granted: set[str]) -> None:
        """`granted` holds the rights that this one call already has, and gains the new ones."""
        with self._lock:
            self._check_limits(request, devices, caller)
            device = devices.instrument or (
                devices.console if request.by_console else devices.probe
            )
            held = granted | caller.allowed | self.standing_rights(device)
            effects = dict.fromkeys((*request.besides, request.effect))
            needed = [each.value for each in effects if each is not Effect.CONTROL]
            if ACTUATORS not in held and self.limits(devices).actuators:
                if self._stated(devices).actuators:
                    needed.append(ACTUATORS)
                else:
                    self._ask_about_edit(caller)
            if missing := [right for right in needed if right not in held]:
                self._ask_for(missing, request, devices, device, caller)
                granted.update(missing)
                self._answered |= {
                    (right, each)
                    for right in missing
                    if right in ASKED_ONCE
                    for each in devices.all
                }

    def check_programs(self, texts: list[str], devices: Devices, caller: Caller) -> None:
        """Before any program that the project file names is run. `--allow` remembers none."""
        if not texts:
            return
        with self._lock:
            self._check_limits(Request(Effect.HOST, f"run {_listed(texts)}"), devices, caller)
            if new := self._unaccepted(texts, caller):
                self._ask(
                    caller,
                    f"The project file has firmhand run {_listed(new)} for {devices.board}, with "
                    "your account's rights. A yes holds until that text changes.",
                    f"To run {_listed(new)}, new or changed in the project file, needs "
                    "`host`, which only a person can grant.",
                    f"firmhand allow host --board {_quoted(devices.board)}",
                )
                accepted = programs.read_programs(self._project)
                programs.write_programs(
                    self._project, [*accepted, *((devices.board, text) for text in new)]
                )

    def may_run(self, texts: list[str], devices: Devices, caller: Caller) -> bool:
        """Whether `check_programs` would pass with no question."""
        if not texts:
            return True
        is_denied = Effect.HOST in (_users_limits() | self.limits(devices)).deny
        return not is_denied and not self._unaccepted(texts, caller)

    def _unaccepted(self, texts: list[str], caller: Caller) -> list[str]:
        if Effect.HOST in caller.allowed:
            return []
        known = {text for _, text in programs.read_programs(self._project)}
        return [text for text in dict.fromkeys(texts) if text not in known]

    def _stated(self, devices: Devices | None) -> Limits:
        return _limits(grants.restrictions_of(self._config), devices)

    def _check_limits(self, request: Request, devices: Devices | None, caller: Caller) -> None:
        user = _users_limits()
        for limits, file in ((user, user_file()), (self._stated(devices), PROJECT_FILE)):
            if refusal := _refusal(request, limits, str(file)):
                raise refusal
        if _refusal(request, self.limits(devices), PROJECT_FILE):
            self._ask_about_edit(caller)

    def _ask_about_edit(self, caller: Caller) -> None:
        losses = "; ".join(self.pending_edits())
        self._ask(
            caller,
            f"{PROJECT_FILE} was edited to drop restrictions ({losses}). Accept that edit?",
            f"{PROJECT_FILE} was edited to drop restrictions ({losses}), which stay in force until "
            "a person accepts that.",
            "firmhand allow edits",
        )
        grants.write_accepted(self._project, grants.restrictions_of(self._config))
        self._unrecorded = []

    def _ask_for(
        self,
        rights: list[str],
        request: Request,
        devices: Devices,
        device: str | None,
        caller: Caller,
    ) -> None:
        board = devices.board
        once = [right for right in rights if right in ASKED_ONCE]
        cautions = {
            Effect.UNCHECKED.value: "This may be irreversible.",
            ACTUATORS: f"{'It powers a board that' if devices.address else 'This board'} drives "
            "actuators, which may move or be left on.",
        }
        question = [
            f"firmhand wants to {request.action}, on {board}{f' ({device})' if device else ''}.",
            *(cautions[right] for right in rights if right in cautions),
            *(
                f"A yes also allows later `{right}` calls on it, until firmhand exits."
                for right in once
            ),
        ]
        option = "--instrument" if devices.address else "--board"
        period = "" if rights == once else f" --for {_EXAMPLE_PERIOD}"
        self._ask(
            caller,
            " ".join(question),
            f"To {request.action} on {board} needs {' and '.join(f'`{r}`' for r in rights)}, which "
            "only a person can grant.",
            f"firmhand allow {','.join(rights)} {option} {_quoted(board)}{period}",
        )

    def _ask(self, caller: Caller, question: str, seen: str, command: str) -> None:
        """Returns only if this call comes with a yes to this very question. A yes is used once."""
        if caller.answer and self._open_questions.get(caller.answer) == question:
            del self._open_questions[caller.answer]
            return
        token = secrets.token_urlsafe(16)
        self._open_questions[token] = question
        while len(self._open_questions) > _OPEN_QUESTIONS:
            self._open_questions.popitem(last=False)
        raise FirmhandError(
            "permission_needed",
            seen,
            f"Ask your user to run `{command}` in a terminal in {self._project}, then call again.",
            details={"question": question, "token": token},
        )


def _users_limits() -> Limits:
    return Limits(deny=frozenset(load(UserConfig, user_file()).deny))


def _listed(texts: list[str]) -> str:
    return " and ".join(f"`{printable(text)}`" for text in texts)


def _quoted(board: str) -> str:
    return f'"{board}"' if " " in board else board


def _limits(restrictions: list[Restriction], devices: Devices | None) -> Limits:
    limits = Limits()
    for restriction in restrictions:
        if restriction.board is None or (devices and _concerns(restriction, devices)):
            limits |= restriction.limits
    return limits


def _concerns(restriction: Restriction, devices: Devices) -> bool:
    if restriction.board == devices.board:
        return True
    if restriction.console and restriction.console == devices.config.console_identity:
        return True
    if restriction.instrument and restriction.instrument == devices.address:
        return True
    if devices.config.place and restriction.place == devices.config.place.name:
        return True
    if restriction.switches & devices.switches:
        return True
    if restriction.probe is None or devices.probe_id is None:
        return False
    # An id may be given in part, and with or without its plugin's prefix.
    named, actual = restriction.probe.lower(), devices.probe_id.lower()
    return named in actual or named.partition(":")[2] == actual


def _refusal(request: Request, limits: Limits, file: str) -> FirmhandError | None:
    if denied := limits.deny & {request.effect, *request.also}:
        return FirmhandError(
            "denied",
            f"{file} denies `{min(denied)}`, so firmhand will not {request.action}.",
            "No grant overrides a denial. Tell your user, who can change that file.",
        )
    for level in request.levels:
        if ceiling := limits.passed_by(level):
            return FirmhandError(
                "over_limit",
                f"To {request.action} would put the {level.quantity} of {level.channel} at "
                f"{level.amount}, and {file} limits it to {ceiling.amount}.",
                "Set it within the limit. No operation raises one: that is for your user.",
            )
    for protected in limits.protected:
        if any(span.overlap(protected.span) for span in request.spans):
            return FirmhandError(
                "protected_range",
                f"To {request.action} would touch {protected.span}, or erase a sector that it "
                f"shares, and {file} protects that range.",
                "Move the data clear of those sectors, or tell your user.",
            )
    return None
