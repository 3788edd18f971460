"""What every instrument has: one owner, one call at a time, and a link that opens on first use."""

import contextlib
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from pathlib import Path

from firmhand.bench.device_lock import DeviceLock
from firmhand.bench.lease import Lease
from firmhand.bench.left_free import still_disconnected
from firmhand.config.instruments import InstrumentConfig
from firmhand.journal.store import Journal
from firmhand.model.deadline import Deadline
from firmhand.model.errors import FirmhandError
from firmhand.model.events import Event, Kind
from firmhand.model.instrument import Capabilities, Reading
from firmhand.model.text import in_quotes

_BEHIND_A_CAPTURE_S = 5.0


class Instrument(ABC):
    def __init__(
        self, name: str, config: InstrumentConfig, journal: Journal, project: Path
    ) -> None:
        self.name, self.config = name, config
        self.journal, self.project = journal, project
        self.released = False  # by `disconnect`, until `connect`
        self.problem: FirmhandError | None = None  # why the link is down
        self.capabilities: Capabilities | None = None  # None while the link is closed
        self.mark = journal.cursor  # where `wait_for` looks back to
        self.used_s = time.monotonic()
        self.wake = threading.Event()  # has `tend` called at once
        self._lease = Lease()
        self._owner: DeviceLock | None = None
        self._is_in_doubt = False  # it missed an answer, and has not been opened again since

    @abstractmethod
    def _open(self, deadline: Deadline) -> Capabilities:
        """Changes no setting. Leaves nothing open if it raises."""

    @abstractmethod
    def _close(self) -> None:
        """Never raises."""

    @abstractmethod
    def read(self, quantities: list[str], deadline: Deadline) -> list[Reading]:
        """Fresh readings. The caller is `using` it, and the names are those of `capabilities`."""

    @property
    def busy_with(self) -> str | None:
        return self._lease.purpose

    @property
    def monitored(self) -> list[str]:
        """What it logs between calls."""
        return []

    @property
    def is_needed(self) -> bool:
        """Whether it has work to do between calls."""
        return bool(self.monitored) and not self.released

    @property
    def may_be_let_go(self) -> bool:
        """When it has been idle for a while."""
        return not self.is_needed

    def tend(self) -> float:
        """Do the work between calls, on the instrument's own thread. Gives the seconds until more
        is due. It takes the lease for itself, and may raise FirmhandError."""
        return 1.0

    @contextlib.contextmanager
    def lease(self, purpose: str, deadline: Deadline) -> Iterator[None]:
        patience = deadline.renewed(_BEHIND_A_CAPTURE_S)

        def is_behind_capture() -> bool:
            return self.busy_with == "capture" != purpose  # it may be armed for an hour

        def gives_up() -> bool:
            return deadline.passed() or (is_behind_capture() and patience.passed())

        if not self._lease.take(purpose, gives_up):
            raise FirmhandError(
                "instrument_busy",
                f"{self.name} is still busy with `{self.busy_with or 'another call'}`.",
                "Call again when `status` shows that it has finished"
                + (", or end it: `capture` with disarm." if is_behind_capture() else "."),
            )
        try:
            yield
        finally:
            self.used_s = time.monotonic()
            self._lease.release()

    @contextlib.contextmanager
    def using(self, purpose: str, deadline: Deadline) -> Iterator[Capabilities]:
        """The lease, with the link open."""
        with self.lease(purpose, deadline):
            yield self.capabilities or self._connect(deadline)

    def _connect(self, deadline: Deadline) -> Capabilities:
        if self.released:
            raise still_disconnected(self.name)
        config = self.config
        owner = DeviceLock("instrument", config.identity, config.address, self.project, self.name)
        was_in_doubt, self._is_in_doubt = self._is_in_doubt, False
        try:
            self.capabilities = self._open(deadline)
        except BaseException as error:
            owner.release()
            self.problem = error if isinstance(error, FirmhandError) else None
            if was_in_doubt and self.problem:
                self.note(Kind.LINK_LOST, f"link lost: {self.problem.seen}")
            raise
        self._owner, self.problem = owner, None
        self.note(Kind.LINK, f"connected to {in_quotes(self.capabilities.identity)}")
        return self.capabilities

    def let_go(self, why: str) -> None:
        """The caller holds the lease."""
        if self._drop():
            self.note(Kind.LINK, f"let go: {why}")

    def lose(self, error: FirmhandError) -> None:
        """The link is gone, or can no longer be trusted. The caller holds the lease."""
        self.problem = error
        if self._drop():
            self.note(Kind.LINK_LOST, f"link lost: {error.seen}")

    def doubt(self, error: FirmhandError) -> None:
        """No answer came, as with any query that it does not know. Opening the link afresh will
        tell whether that is lost. The caller holds the lease."""
        self.problem = error
        if self._drop():
            self._is_in_doubt = True
            self.note(Kind.LINK, f"timeout: {error.seen}")

    def _drop(self) -> bool:
        if self._owner is None:
            return False
        self._close()
        self._owner.release()
        self._owner = self.capabilities = None
        return True

    def event(self, kind: Kind, text: str, at: float | None = None, lag_s: float = 0.0) -> Event:
        """It happened between `at - lag_s` and `at`."""
        return Event(0, time.time() if at is None else at, self.name, self.name, kind, text, lag_s)

    def note(self, kind: Kind, text: str) -> None:
        self.journal.extend([self.event(kind, text)])

    def describe(self) -> str:
        if self.released:
            state = "disconnected, until `connect`"
        elif self.capabilities:
            state = f"{self.capabilities.kind}, connected"
        elif self._is_in_doubt:
            state = "missed an answer; its next use reconnects"
        else:
            state = f"disconnected ({self.problem.code})" if self.problem else "not in use"
        logged = f"; monitoring {', '.join(self.monitored)}" if self.monitored else ""
        return f"{self.name}: {state}{logged}"
