"""One owner for each device, across all of a user's projects."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

from filelock import FileLock, Timeout

from firmhand.config.paths import file_name_for, user_folder
from firmhand.model.errors import FirmhandError, file_error
from firmhand.model.text import printable


@contextlib.contextmanager
def take_turn(kind: str, identity: str, wait_s: float) -> Iterator[None]:
    """For a device that many share, each for a short while."""
    lock = FileLock(user_folder("locks") / f"{file_name_for(f'{kind} {identity}')}.lock")
    try:
        lock.acquire(timeout=wait_s)
    except Timeout:
        raise FirmhandError(
            f"{kind}_busy",
            f"Another call has had {identity} for more than {wait_s:g} s.",
            "Call again when it has finished.",
        ) from None
    except OSError:
        pass  # a disk with no room for the lock must not keep a relay pressed
    try:
        yield
    finally:
        lock.release()


class DeviceLock:
    """Held from construction. The system drops it when the process dies."""

    def __init__(self, kind: str, identity: str, name: str, project: Path, board: str) -> None:
        path = user_folder("locks") / file_name_for(f"{kind} {identity}")
        self._lock = FileLock(path.with_suffix(".lock"), thread_local=False)
        holder_file = path.with_suffix(".holder")
        ours = f" in {project} (pid {os.getpid()})"
        try:
            self._lock.acquire(blocking=False)
        except Timeout:
            holder = "another project"
            with contextlib.suppress(OSError):
                holder = printable(holder_file.read_text("utf-8", "replace")) or holder
            other, is_ours, _ = holder.rpartition(ours)
            if is_ours and kind == "probe":
                raise FirmhandError(
                    "probe_busy",
                    f"{name} is in use by {other}, another board of this project. A probe serves "
                    "one board, and so one core, at a time.",
                    f'Call `disconnect` with board="{other}", or change one board\'s `core`.',
                ) from None
            raise FirmhandError(
                f"{kind}_busy",
                f"{name} is held by firmhand for {holder}.",
                f"Run `firmhand disconnect` there, or name another {kind}.",
            ) from None
        except OSError as error:
            raise file_error(error) from None
        with contextlib.suppress(OSError):  # it only names us to others
            holder_file.write_text(board + ours, "utf-8")

    def release(self) -> None:
        self._lock.release()
