"""Questions and their answers, kept in step whatever the instrument does.

SCPI answers carry no mark of their question, so after any doubt the link asks `*IDN?` and drops
all that comes before the identity. Reconnecting is not enough: a serial line, or a bridge to one,
still delivers the late answer.
"""

import contextlib
import math
import re
import time
from collections.abc import Iterator

from firmhand import system
from firmhand.drivers.instruments.scpi.addresses import resource_name
from firmhand.drivers.instruments.scpi.wire import Broken, Malformed, Silent, Wire
from firmhand.model.errors import NOTHING_CHANGED, OUTCOME_UNKNOWN, FirmhandError
from firmhand.model.text import clipped, in_quotes, printable

_IDENTIFY = "*IDN?"
_TEXT = re.compile(r"[A-Za-z][ -~]{2,255}")
_IDENTITY = re.compile(r"[A-Za-z][\w &.-]+,[\w /.-]+,[^,]*,[ -~]+")
_IDENTIFY_TRIES = 6
_MAX_OWED = 16
_BRIEF_S = 0.5  # for a setting's query, once the instrument is known to ignore some


class Ignored(Exception):
    """The instrument is there, and does not answer this query."""


class Link:
    def __init__(self, address: str, baud: int, timeout_s: float) -> None:
        self.timeout_s = timeout_s
        self.pause_s = 0.0
        self.identity = ""
        self.written_at = -math.inf
        self._address = printable(address)
        self._name = resource_name(address)
        self._baud = baud
        self._wire: Wire | None = None
        self._in_step = True
        self._is_tolerant = False
        self._ignored: set[str] = set()
        self._owed = 0  # identities asked for, which may or may not still come
        self._owed_before = 0  # those of them that would come before a late answer
        try:
            with self._failures(_IDENTIFY):
                self._identify(self._connected("instrument_unavailable"))
        except FirmhandError:
            self.close()
            raise

    def close(self) -> None:
        if self._wire:
            self._wire.close()
        self._wire = None

    def write(self, command: str) -> None:
        wire = self._ready()
        with self._failures(command, OUTCOME_UNKNOWN):
            wire.write(command)
        self.written_at = time.monotonic()
        time.sleep(self.pause_s)

    def ask(
        self, query: str, changed: str = NOTHING_CHANGED, within_s: float | None = None
    ) -> str | bytes:
        wire = self._ready()
        wants_identity = query.strip().upper() == _IDENTIFY
        with self._failures(query, changed), self._waiting(wire, within_s or self.timeout_s):
            if wants_identity:
                self._owed += 1
            else:
                self._owed_before = min(self._owed, _MAX_OWED)
            wire.write(query)
            for _ in self._until_timeout():
                answer = wire.read_answer()
                if answer != "" and (wants_identity or answer != self.identity):
                    break
        if not wants_identity:
            self._owed = self._owed_before = 0
        return answer

    @contextlib.contextmanager
    def _waiting(self, wire: Wire, timeout_s: float) -> Iterator[None]:
        wire.set_timeout(timeout_s)
        try:
            yield
        finally:
            wire.set_timeout(self.timeout_s)

    @contextlib.contextmanager
    def tolerating(self) -> Iterator[None]:
        """Meanwhile `ask_text` raises Ignored, and no timeout, as long as `*IDN?` is answered."""
        self._is_tolerant = True
        try:
            yield
        finally:
            self._is_tolerant = False

    def _ask_tolerantly(self, query: str) -> str | bytes:
        """The first is asked twice, since one lost answer says little about an instrument."""
        brief_s = min(_BRIEF_S, self.timeout_s)
        waits = [brief_s] if self._ignored else [self.timeout_s, brief_s]
        for within_s in [] if query in self._ignored else waits:
            try:
                return self.ask(query, within_s=within_s)
            except FirmhandError as error:
                if error.code != "instrument_timeout" or not self._is_there():
                    raise
        self._ignored.add(query)
        raise Ignored(query)

    def _is_there(self) -> bool:
        with contextlib.suppress(FirmhandError):
            self._ready()
        return self._in_step

    def ask_text(self, query: str) -> str:
        answer = self._ask_tolerantly(query) if self._is_tolerant else self.ask(query)
        if isinstance(answer, bytes):
            raise self.garbled(query, "(a binary block)", "a line of text")
        return answer

    def doubt(self) -> None:
        """More may come than was read."""
        self._in_step = False

    def garbled(self, query: str, answer: str, expected: str) -> FirmhandError:
        self.doubt()
        return FirmhandError(
            "instrument_bad_answer",
            f"The instrument at {self._address} answered {_shown(query)} with "
            f"{in_quotes(clipped(answer, 60))}, which is not {expected}.",
            f"Ask again. If it stays so, check {self._suspects} and the dialect.",
        )

    @property
    def _suspects(self) -> str:
        is_serial = self._name.upper().startswith("ASRL")
        return f"the cable, the baud rate ({self._baud})" if is_serial else "the cable, the address"

    def _connected(self, code: str) -> Wire:
        if not self._wire:
            try:
                self._wire = Wire(self._name, self._baud, self.timeout_s)
            except (Silent, Broken) as error:
                hints = {"ASR": system.serial_access_hint(), "USB": system.usb_access_hint()}
                raise FirmhandError(
                    code,
                    f"The instrument at {self._address} cannot be opened: "
                    f"{printable(str(error)) or 'it does not respond'}.",
                    "Check that it is on and plugged in, and that no other program holds it. "
                    + hints.get(self._name[:3].upper(), ""),
                ) from None
        return self._wire

    def _identify(self, wire: Wire) -> None:
        """An earlier program's answer may still be on its way, so two answers must agree."""
        previous = ""
        for _ in range(_IDENTIFY_TRIES):
            wire.write(_IDENTIFY)
            line = self._line(wire)
            if line == previous and _TEXT.fullmatch(line):
                self.identity = line
                return
            previous = line
        raise self.garbled(_IDENTIFY, previous, "an identity")

    def _ready(self) -> Wire:
        if self._wire and self._in_step:
            with contextlib.suppress(Broken):
                if not self._wire.has_input():
                    return self._wire
            self._hang_up()  # it has closed an idle connection, or spoken unasked
        self._in_step = False
        wire = self._connected("instrument_lost")
        with self._failures(_IDENTIFY):
            # One more identity than could precede a late answer proves that none is left.
            for _ in range(self._owed_before + 1):
                self._owed += 1
                wire.write(_IDENTIFY)
                self._skip_to_identity(wire)
                self._owed -= 1
                self._owed_before = max(self._owed_before - 1, 0)
        self._in_step = True
        return wire

    def _skip_to_identity(self, wire: Wire) -> None:
        other = ""
        try:
            for _ in self._until_timeout():
                if (line := self._line(wire)).endswith(self.identity):
                    return
                other = line if _IDENTITY.fullmatch(line) else ""
        except Silent:
            if not other:
                raise
        raise FirmhandError(
            "instrument_lost",
            f"The instrument at {self._address} is now {in_quotes(other)}, "
            f"not {in_quotes(self.identity)}.",
            "Check the address, and connect again.",
        )

    @staticmethod
    def _line(wire: Wire) -> str:
        return wire.read_line().decode("latin-1").strip("\r\n\0 \t")

    def _until_timeout(self) -> Iterator[None]:
        ends = time.monotonic() + self.timeout_s
        yield
        while time.monotonic() < ends:
            yield
        raise Silent

    def _hang_up(self) -> None:
        """A serial port stays open, since opening it again can restart what is behind it."""
        if self._wire and not self._wire.is_serial:
            self.close()

    @contextlib.contextmanager
    def _failures(self, command: str, changed: str = NOTHING_CHANGED) -> Iterator[None]:
        try:
            yield
        except Silent:
            self.doubt()
            self._hang_up()
            raise FirmhandError(
                "instrument_timeout",
                f"The instrument at {self._address} did not answer {_shown(command)} "
                f"within {self.timeout_s:g} s.",
                f"A late answer will be dropped. Check {self._suspects} and that it knows this "
                "command, or raise its `timeout_s`.",
                changed=changed,
            ) from None
        except Broken as error:
            self.doubt()
            self.close()
            raise FirmhandError(
                "instrument_lost",
                f"The instrument at {self._address} was lost during {_shown(command)}: "
                f"{printable(str(error))}.",
                "Check its power and its cable; the next call connects again.",
                changed=changed,
            ) from None
        except Malformed as error:
            self._hang_up()
            raise self.garbled(command, f"({error})", "an answer").after(changed) from None


def _shown(command: str) -> str:
    return f"`{printable(clipped(command, 60))}`"
