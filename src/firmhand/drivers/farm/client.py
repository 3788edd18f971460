"""labgrid-client, always as a program: importing labgrid would need its fork of pyserial."""

import contextlib
import os
import re
import shutil
import socket
import subprocess
import tempfile
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, TypeVar
from urllib.parse import urlsplit

from firmhand.drivers.farm import reports
from firmhand.drivers.farm.reports import PlaceReport, Reservation
from firmhand.drivers.programs import guarded
from firmhand.model.deadline import TICK_S, Deadline
from firmhand.model.errors import FirmhandError
from firmhand.model.text import clipped, printable

_CONNECT_S = 3.0  # gRPC alone waits 20 s for a host that does not answer
_ANSWER_S = 30.0
_MAX_OUTPUT_BYTES = 16 << 20
# They would choose another place, run an environment, or move the board into a state.
_STEERING = ("LG_PLACE", "PLACE", "LG_ENV", "LG_STATE", "STATE", "LG_INITIAL_STATE", "LG_TOKEN")
_UNREACHABLE = re.compile(r"coordinator (is|became) unavailable|Could not connect to coordinator")
_NO_PLACE = re.compile(r"pattern .* matches (nothing|multiple places)")
_URL_SECRETS = re.compile(r"(?<=://)[^/\s]*@|\?\S+")
_Report = TypeVar("_Report")


@dataclass(frozen=True)
class Labgrid:
    coordinator: str
    program: str | None  # None for the one on PATH
    folder: Path
    owner: str | None = None  # HOST/USER, where that is not the person's own

    def places(self, deadline: Deadline) -> list[PlaceReport]:
        names = self.run(["complete", "places"], deadline).split("\n")
        listing = self.run(["--verbose", "places"], deadline)
        return _understood(lambda: reports.read_places(listing, names))

    def show(self, place: str, deadline: Deadline | None = None) -> PlaceReport:
        shown = self.at(place, ["show"], deadline)
        report = _understood(lambda: reports.read_place(shown))
        if report.name != place:  # labgrid takes any part of a name, or of an alias
            raise self._no_place(f"Did you mean `{printable(report.name)}`? ")
        return report

    def reserve(self, place: str) -> str:
        found = reports.read_reservations(self.run(["reserve", f"name={place}"]))
        return _understood(lambda: found[0].token)

    def reservations(self) -> list[Reservation]:
        return reports.read_reservations(self.run(["reservations"]))

    def wait(self, token: str, is_over: Callable[[], bool]) -> str:
        """The reservation's state. Waiting is also what keeps it from expiring."""
        printed = self._run(["wait", token], is_over)
        if printed is None:
            return "waiting"
        states: list[str] = re.findall(r"^state: (\w+)$", printed, re.MULTILINE)
        return _understood(lambda: states[-1])

    def at(self, place: str, words: list[str], deadline: Deadline | None = None) -> str:
        return self.run([f"--place={place}", *words], deadline)

    def run(self, words: list[str], deadline: Deadline | None = None) -> str:
        """With no deadline it cannot be cancelled, so that a change has a known outcome."""
        seconds = min(deadline.seconds, _ANSWER_S) if deadline else _ANSWER_S
        limit = deadline.renewed(seconds) if deadline else Deadline(seconds)
        if (printed := self._run(words, limit.passed)) is None:
            raise self._unreachable(f"labgrid-client had no answer in {seconds:g} s")
        return printed

    @contextlib.contextmanager
    def watching(self, place: str, changed: threading.Event) -> Iterator[Callable[[], bool]]:
        """Sets `changed` at each mention of the place. Yields whether it is still watching."""
        process = self._start(["monitor"], subprocess.PIPE, subprocess.DEVNULL)

        def listen(output: IO[bytes]) -> None:
            with output:
                for line in output:
                    if place.encode() in line:
                        changed.set()
            changed.set()

        threading.Thread(target=listen, args=(process.stdout,), daemon=True).start()
        with guarded(process):
            yield lambda: process.poll() is None

    def _run(self, words: list[str], is_over: Callable[[], bool]) -> str | None:
        with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
            process = self._start(words, output, errors)
            with guarded(process):
                while process.poll() is None:
                    if is_over():
                        return None
                    with contextlib.suppress(subprocess.TimeoutExpired):
                        process.wait(TICK_S)
            if process.returncode:
                raise self._failure(_text_of(errors), process.returncode)
            return _text_of(output)

    def _start(self, words: list[str], output: Any, errors: Any) -> "subprocess.Popen[bytes]":
        command = [self._executable(), f"--coordinator={self.coordinator}", *words]
        self._knock()
        variables = {name: value for name, value in os.environ.items() if name not in _STEERING}
        variables |= {"PYTHONUNBUFFERED": "1", "PYTHONIOENCODING": "utf-8"}
        if self.owner:
            variables["LG_HOSTNAME"], _, variables["LG_USERNAME"] = self.owner.partition("/")
        try:
            return subprocess.Popen(
                command,
                cwd=self.folder if self.folder.is_dir() else None,
                env=variables,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=errors,
                start_new_session=True,
            )
        except OSError as error:
            raise _missing(
                f"`{printable(command[0])}` cannot be started: {error.strerror}."
            ) from None

    def _executable(self) -> str:
        name = str(self.folder / Path(self.program).expanduser()) if self.program else None
        if found := shutil.which(name or "labgrid-client"):
            return found
        raise _missing(
            f"There is no program at {printable(name)}."
            if name
            else "labgrid-client is not on PATH."
        )

    def _knock(self) -> None:
        if os.environ.get("LG_PROXY"):
            return
        try:
            address = urlsplit(f"//{self.coordinator}")
            if not address.hostname or not address.port or address.path:
                raise ValueError('it is not "HOST:PORT"')
            socket.create_connection((address.hostname, address.port), _CONNECT_S).close()
        except (OSError, ValueError) as error:
            raise self._unreachable(str(getattr(error, "strerror", None) or error)) from None

    def _failure(self, errors: str, status: int) -> FirmhandError:
        if _UNREACHABLE.search(errors):
            return self._unreachable("it does not answer as one")
        if _NO_PLACE.search(errors):
            return self._no_place()
        lines = [line for line in errors.splitlines() if line.strip()]
        said = " ".join(lines[-1:] if "Traceback" in errors else lines[-4:])
        said = clipped(printable(_URL_SECRETS.sub("", said)), 400)
        return FirmhandError(
            "farm_refused",
            f'labgrid-client ended with status {status}, saying "{said}".',
            "Tell your user, or whoever runs the farm.",
        )

    def _unreachable(self, why: str) -> FirmhandError:
        return FirmhandError(
            "farm_unreachable",
            f"The labgrid coordinator at {printable(self.coordinator)} cannot be reached: "
            f"{printable(why)}.",
            "Check that it runs, and `coordinator` in the board's `place`, or LG_COORDINATOR "
            "(after changing that, run `firmhand daemon stop`).",
        )

    def _no_place(self, hint: str = "") -> FirmhandError:
        return FirmhandError(
            "unknown_place",
            f"The coordinator at {self.coordinator} has no place of exactly that name.",
            f'{hint}`discover` with kind="places" lists them.',
        )


def _missing(seen: str) -> FirmhandError:
    return FirmhandError(
        "program_unavailable",
        seen,
        "Install labgrid in an environment of its own (`pipx install labgrid`), or give the path "
        "of labgrid-client as `client` in the board's `place`.",
    )


def _text_of(file: IO[bytes]) -> str:
    file.seek(0)
    if len(printed := file.read(_MAX_OUTPUT_BYTES + 1)) > _MAX_OUTPUT_BYTES:
        raise FirmhandError(
            "too_much_output", f"labgrid-client printed over {_MAX_OUTPUT_BYTES >> 20} MiB."
        )
    return printed.decode(errors="replace").replace("\r\n", "\n")


def _understood(read: Callable[[], _Report]) -> _Report:
    try:
        return read()
    except (ValueError, IndexError):
        raise FirmhandError(
            "farm_refused",
            "What labgrid-client printed was not understood.",
            "Check that it is labgrid's own client; version 26.0 is known to work.",
        ) from None
