"""Work a project's switches, and see to it that none stays pressed by accident."""

import contextlib
import os
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from pydantic import BaseModel, ConfigDict

from firmhand.bench.device_lock import take_turn
from firmhand.bench.farm.switching import check_still_held, labgrid_switch
from firmhand.bench.instruments.instrument import Instrument
from firmhand.bench.instruments.supply_switch import SupplySwitch
from firmhand.config.grants import project_record
from firmhand.config.loading import ProjectFiles
from firmhand.config.place import Hold, PlaceSwitch
from firmhand.config.project import BoardConfig
from firmhand.config.records import Record, set_aside
from firmhand.config.switches import BUTTONS, POWER, SwitchConfig
from firmhand.drivers.switches.command import CommandPair
from firmhand.drivers.switches.relay import Relay
from firmhand.journal.store import Journal
from firmhand.model.deadline import Deadline
from firmhand.model.errors import FirmhandError
from firmhand.model.events import Kind, Source
from firmhand.model.switch import Switch
from firmhand.model.text import printable, suggestion

_TURN_S = 60.0


class Wired(BaseModel):
    """A switch, and what it is wired to."""

    model_config = ConfigDict(frozen=True)

    board: str
    name: str
    config: PlaceSwitch | SwitchConfig

    @property
    def is_on_at_rest(self) -> bool:
        return self.name == POWER

    def word_for(self, on: bool) -> str:
        if self.name == POWER:
            return "on" if on else "off"
        return "pressed" if on else "released"


def wired(board: str, config: BoardConfig, name: str) -> Wired:
    if name in config.switches:
        return Wired(board=board, name=name, config=config.switches[name])
    example = f'switches.{printable(name)} = {{ relay = "tcp://HOST:PORT", channel = 1 }}'
    known = f"It has: {', '.join(config.switches)}." if config.switches else ""
    raise FirmhandError(
        "no_switch",
        f"{board} has no switch called {printable(name)}. {known}".strip(),
        suggestion(name, config.switches) or f"The project file can add one: {example}",
    )


class Held(Record):
    """Outside the project, since it can name commands, which the next daemon runs unasked."""

    switches: tuple[Wired, ...] = ()


class Switches:
    def __init__(
        self, project: Path, journal: Journal, instrument: Callable[[str], Instrument]
    ) -> None:
        self._project, self._journal, self._instrument = project, journal, instrument
        self._file = project_record(project, "switches")
        self._lock = threading.Lock()
        self._away_since_s: dict[str, float] = {}  # of those that are not at rest, by identity
        self._held: tuple[Wired, ...] = ()  # what counts; the file is for the next daemon
        self._recorded: tuple[Wired, ...] = ()
        self._recovered = threading.Event()

    def recover(self) -> None:
        """On a thread, so that a relay which is out of reach does not hold up the start."""
        threading.Thread(target=self._recover, daemon=True).start()

    def await_recovery(self, timeout_s: float) -> None:
        self._recovered.wait(timeout_s)

    def read(self, switch: Wired) -> bool | None:
        self._recovered.wait()
        with self._driver(switch.config) as driver:
            closed = driver.read()
        return None if closed is None else closed != switch.config.inverted

    def set(self, switch: Wired, on: bool, *, for_good: bool = False, hurry: bool = False) -> bool:
        """Gives whether the switch confirmed it. Unless it is `for_good`, a state other than that
        of rest lasts only as long as firmhand does. In a `hurry`, a slow read-back is left out."""
        self._recovered.wait()
        is_held = on != switch.is_on_at_rest and not for_good
        is_new = is_held and self._note(switch, held=True)
        try:
            confirmed = self._set(switch, on, hurry=hurry)
        except FirmhandError as error:
            if is_new and error.code in ("switch_unavailable", "place_lost"):
                self._note(switch, held=False)
            elif is_new:
                self.restore(switch)
            raise
        if not is_held:
            self._note(switch, held=False)
        return confirmed

    def wait_out_pulse(self, switch: Wired, deadline: Deadline) -> bool:
        """Until it has been away from rest for its minimum. Gives whether it is away at all."""
        if (since_s := self._away_since_s.get(switch.config.identity)) is not None:
            deadline.sleep(since_s + switch.config.pulse_s(switch.name) - time.monotonic())
        return since_s is not None

    @contextlib.contextmanager
    def holding(self, switch: Wired) -> Iterator[bool]:
        """A button pressed, or the power cut, until the block ends in whatever way."""
        confirmed = self.set(switch, not switch.is_on_at_rest)
        try:
            yield confirmed
        except BaseException:
            self.restore(switch)
            raise
        try:
            self.set(switch, switch.is_on_at_rest, hurry=True)  # autoboot will not wait
        except FirmhandError as error:
            if self.restore(switch):
                return
            left = switch.word_for(not switch.is_on_at_rest)
            raise error.after(f"The {switch.name} switch may still be {left}.") from None

    def restore(self, switch: Wired) -> bool:
        """Put it at rest. A failure is news, and is tried again when firmhand stops or starts."""
        try:
            self._set(switch, switch.is_on_at_rest, hurry=True)
        except FirmhandError as error:
            left = switch.word_for(not switch.is_on_at_rest)
            text = f"the {switch.name} switch may still be {left}: {error.seen}"
            self._journal.add(switch.board, Source.SWITCH, Kind.LINK_LOST, text)
            if error.code in ("over_limit", "place_lost"):  # somebody has put it to another use
                self._note(switch, held=False)
            return False
        self._note(switch, held=False)
        return True

    def restore_at(self, hold: Hold) -> None:
        """Before a place is given back."""
        self._recovered.wait()
        for switch in self._held:
            if isinstance(switch.config, PlaceSwitch) and switch.config.hold.owner == hold.owner:
                self.restore(switch)

    def close(self) -> None:
        self._recovered.wait()
        self._restore_all()

    def _recover(self) -> None:
        try:
            try:
                self._held = self._recorded = Held.load(self._file).switches
            except FirmhandError as error:
                self._release_buttons(error.seen)
            self._restore_all()
        finally:
            self._recovered.set()

    def _release_buttons(self, why: str) -> None:
        """With no record of which were pressed. No program is run, and no power is switched."""
        with contextlib.suppress(OSError):
            set_aside(self._file)
        text = (
            f"{why} It listed the switches left pressed or off. The buttons on relays and outlets "
            "are being released: check the other switches with `set_switch`"
        )
        self._journal.add("", Source.SWITCH, Kind.LINK_LOST, text)
        with contextlib.suppress(FirmhandError):
            for board, config in ProjectFiles.read(self._project).parse().boards.items():
                for name, each in config.switches.items():
                    if name in BUTTONS and (each.relay or each.pdu or each.on_url):
                        self.restore(wired(board, config, name))

    def _restore_all(self) -> None:
        for switch in self._held:
            self.restore(switch)

    def _note(self, switch: Wired, *, held: bool) -> bool:
        """Gives whether that is news. Only leaving its rest needs room on the disk."""
        with self._lock:
            before = self._held
            others = [each for each in before if each.config.identity != switch.config.identity]
            after = (*others, *([switch] if held else []))
            try:
                self._record(after)
            except FirmhandError:
                if held:
                    raise
            self._held = after
            return len(after) != len(before)

    def _record(self, switches: tuple[Wired, ...]) -> None:
        if not switches:
            self._file.unlink(missing_ok=True)
        elif switches != self._recorded:
            Held(switches=switches).save(self._file)
        self._recorded = switches

    def _set(self, switch: Wired, on: bool, *, hurry: bool) -> bool:
        closed, started_s = on != switch.config.inverted, time.monotonic()
        with self._driver(switch.config) as driver:
            seen = driver.set(closed)
            if switch.config.labgrid and not hurry:
                seen = driver.read()
        if seen is not None and seen != closed:
            raise FirmhandError(
                "switch_failed",
                f"The {switch.name} switch ({switch.config.identity}) was told to be "
                f"{switch.word_for(on)}, and says that it is {switch.word_for(not on)}.",
                "Check its `channel`, and its own power supply.",
                changed="",
            )
        if on == switch.is_on_at_rest:
            self._away_since_s.pop(switch.config.identity, None)
        else:
            self._away_since_s.setdefault(switch.config.identity, time.monotonic())
        text = f"{switch.name} {switch.word_for(on)}"
        self._journal.add(switch.board, Source.SWITCH, Kind.RUN, text, time.monotonic() - started_s)
        return seen is not None

    @contextlib.contextmanager
    def _driver(self, config: SwitchConfig) -> Iterator[Switch]:
        if isinstance(config, PlaceSwitch) and not config.labgrid:
            check_still_held(config.hold, self._project)
        if isinstance(config, PlaceSwitch) and config.labgrid:
            with labgrid_switch(config, self._project) as driver:
                yield driver
        elif config.relay:
            with take_turn("relay", config.relay, _TURN_S):
                yield Relay(config.relay, config.channel)
        elif config.supply:
            yield SupplySwitch(self._instrument(config.supply), f"ch{config.channel}")
        elif config.on_command and config.off_command:
            yield CommandPair(config.on_command, config.off_command, self._project)
        else:
            yield _web_switch(config)


def _web_switch(config: SwitchConfig) -> Switch:
    from firmhand.drivers.switches import web  # its library would slow every daemon's start

    password = os.environ.get(config.password_env) if config.password_env else None
    if config.password_env and password is None:
        raise FirmhandError(
            "switch_unavailable",
            f"The variable {config.password_env}, with the switch's password, is not set.",
            "Ask the user to set it, and then to run `firmhand daemon stop`.",
        )
    login = web.Login(config.user, password)
    if config.pdu and config.url:
        return web.PDUS[config.pdu](config.url, config.channel, login)
    assert config.on_url and config.off_url
    return web.UrlPair(config.on_url, config.off_url, login)
