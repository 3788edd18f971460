"""Where the time of a call goes, for --verbose."""

import contextlib
import time
from collections.abc import Iterator
from contextvars import ContextVar

Steps = dict[str, tuple[int, float]]  # how many times, and for how many seconds in all

_current: ContextVar[Steps | None] = ContextVar("steps", default=None)


def record_steps_in(steps: Steps) -> None:
    """For the rest of this thread."""
    _current.set(steps)


@contextlib.contextmanager
def timed(name: str) -> Iterator[None]:
    """Also a decorator. `name` must hold nothing that a user or a device has said."""
    steps, started_s = _current.get(), time.monotonic()
    if steps is not None:
        steps.setdefault(name, (0, 0.0))
    try:
        yield
    finally:
        if steps is not None:
            times, seconds = steps[name]
            steps[name] = (times + 1, seconds + time.monotonic() - started_s)
