"""Keil's UV4, by the "Command Line" chapter of the uVision User's Guide."""

import shutil
from pathlib import Path

from firmhand import system
from firmhand.drivers.builders.outcome import Outcome, out_of_time, read_log
from firmhand.drivers.programs import run_logged
from firmhand.formats.build_output import read_output
from firmhand.formats.keil import logs
from firmhand.formats.keil.projects import KeilTarget
from firmhand.model.deadline import Deadline
from firmhand.model.errors import FirmhandError
from firmhand.model.text import clipped, in_quotes, printable

_SUCCESSES = (0, 1)  # without and with warnings
_UNKNOWN_DEVICE = 12
_MEANINGS = {
    2: "errors",
    3: "fatal errors",
    11: "the project file cannot be opened for writing",
    _UNKNOWN_DEVICE: "the device is not in its database",
    13: "the project file could not be written",
    15: "an XML file could not be imported",
    20: "the project could not be converted",
}


def locate(configured: Path | None) -> Path:
    """`configured` may also be Keil's folder, or the one that UV4 lies in."""
    if configured is None:
        found = system.find_uv4()
    else:
        places = (configured, configured / "UV4.exe", configured / "UV4" / "UV4.exe")
        found = next((place for place in places if place.is_file()), None)
    if found is None:
        where = f"at {configured}" if configured else "in the registry, its usual folders or PATH"
        raise FirmhandError(
            "program_unavailable",
            f"Keil's UV4 was not found {printable(where)}.",
            "Install Keil MDK, which needs Windows, or give `configure` its UV4.exe as `uv4`.",
        )
    return found


class Uv4:
    def __init__(self, program: Path, target: KeilTarget, encoding: str | None) -> None:
        self._program, self._target = program, target
        self._encoding = encoding or system.build_log_encoding(of_uv4=True)

    def build(self, project: Path, log: Path, deadline: Deadline, *, rebuild: bool) -> Outcome:
        target = self._target
        page = target.output.with_suffix(".build_log.htm")
        page_before = _modified(page)
        status = self._run("-r" if rebuild else "-b", log, deadline)
        if not log.stat().st_size and _modified(page) not in (None, page_before):
            shutil.copyfile(page, log)
        run = logs.latest_build(read_log(log, self._encoding))
        findings = read_output(run.text, project, ran_in=target.project.parent)
        failure = _failure(status, deadline) or ("UV4 created no target" if run.failed else "")
        hint = ""
        if status == _UNKNOWN_DEVICE:
            hint = f"Install {target.pack or f'the pack of {target.device}'} with Pack Installer."
        elif status is None:
            hint = "UV4 may have been waiting in a dialog: open the project in uVision once."
        elif not failure and run.errors is None:
            failure = f"UV4 ended with status {status}, but its log shows no finished build"
        return Outcome(
            failure,
            findings,
            max(run.errors or 0, len(findings.errors)),
            max(run.warnings or 0, len(findings.warnings)),
            printable(hint),
        )

    def download(self, log: Path, deadline: Deadline) -> str:
        """Empty if UV4 claims success; else a clause that says what went wrong."""
        status = self._run("-f", log, deadline)
        text = read_log(log, self._encoding)
        failure = _failure(status, deadline) or (
            "UV4 gave up" if logs.download_failed(text) else ""
        )
        said = printable(clipped(" | ".join(logs.download_problems(text)), 600))
        return f"{failure}, saying {in_quotes(said)}" if failure and said else failure

    def _run(self, action: str, log: Path, deadline: Deadline) -> int | None:
        """`log` is a new file, so nothing in it is of an earlier run."""
        project = self._target.project
        options = [action, project, "-t", self._target.name, "-j0", "-o", log]
        # UV4 opens the log itself, which Windows refuses while it is another's output.
        printed = log.with_suffix(".out")
        try:
            command = [str(word) for word in (self._program, *options)]
            return run_logged(
                command, project.parent, printed, deadline, outlives_us=action == "-f"
            )
        finally:
            if not log.exists():
                shutil.copyfile(printed, log)


def _modified(path: Path) -> int | None:
    return path.stat().st_mtime_ns if path.exists() else None


def _failure(status: int | None, deadline: Deadline) -> str:
    if status is None:
        return out_of_time(deadline)
    if status in _SUCCESSES:
        return ""
    meaning = f" ({_MEANINGS[status]})" if status in _MEANINGS else ""
    return f"UV4 ended with status {status}{meaning}"
