"""Which agents' clients have a project open: a note for each process, touched at each prompt."""

import contextlib
import json
from pathlib import Path

import psutil

from firmhand.config.paths import RUNTIME_FOLDER, runtime_folder, write_atomically

FORMAT = 1
_FOLDER = "sessions"
_CLOCK_SLACK_S = 2.0  # a process's start is worked out from the system's, which wobbles


def note_session(project: Path, client: psutil.Process) -> float | None:
    """Returns when it was last noted, if it has been."""
    (folder := runtime_folder(project) / _FOLDER).mkdir(exist_ok=True)
    note = folder / f"{client.pid}.json"
    noted = note.stat().st_mtime if _is_open(note) else None
    fields = {"format": FORMAT, "pid": client.pid, "started": client.create_time()}
    write_atomically(note, json.dumps(fields).encode())
    return noted


def latest_activity(project: Path) -> float | None:
    """When an open session was last noted. The notes of the others are removed."""
    times = []
    for note in (project / RUNTIME_FOLDER / _FOLDER).glob("[0-9]*.json"):
        with contextlib.suppress(OSError):
            if _is_open(note):
                times.append(note.stat().st_mtime)
            else:
                note.unlink()
    return max(times, default=None)


def _is_open(note: Path) -> bool:
    try:
        fields = json.loads(note.read_bytes())
        client = psutil.Process(fields["pid"])
        return bool(
            fields["format"] == FORMAT
            and abs(client.create_time() - fields["started"]) < _CLOCK_SLACK_S
            and client.status() != psutil.STATUS_ZOMBIE
        )
    except (OSError, ValueError, KeyError, TypeError, psutil.Error):
        return False
