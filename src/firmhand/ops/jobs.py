"""Calls in progress, each on its own thread, so that a caller can leave and come back."""

import itertools
import threading
from collections.abc import Callable
from concurrent.futures import Future

from firmhand.model.answer import Answer
from firmhand.model.errors import FirmhandError
from firmhand.model.steps import Steps, record_steps_in, timed
from firmhand.model.text import printable

_KEPT_ANSWERS = 32


class Job:
    def __init__(self, name: str, operation: str) -> None:
        self.name = name
        self.operation = operation
        self.progress: tuple[str, float] | None = None
        self.steps: Steps = {}
        self.cancelled = threading.Event()
        self.future: Future[Answer] = Future()

    def report(self, stage: str, fraction: float) -> None:
        self.progress = (stage, fraction)

    def __str__(self) -> str:
        progress = f", {self.progress[0]} {self.progress[1]:.0%}" if self.progress else ""
        return f"{self.name} ({self.operation}{progress})"


class Jobs:
    def __init__(self) -> None:
        self.finished = self.failed = 0
        self._numbers = itertools.count(1)
        self._lock = threading.Lock()
        self._running: dict[str, Job] = {}
        self._left: dict[str, Job] = {}

    @property
    def running(self) -> list[Job]:
        with self._lock:
            return list(self._running.values())

    def start(self, operation: str, work: Callable[[Job], Answer]) -> Job:
        with self._lock:
            job = Job(f"job-{next(self._numbers)}", operation)
            self._running[job.name] = job
        threading.Thread(target=self._run, args=(job, work), daemon=True).start()
        return job

    def _run(self, job: Job, work: Callable[[Job], Answer]) -> None:
        record_steps_in(job.steps)
        try:
            with timed("in all"):
                answer = work(job)
        except Exception as error:
            self._retire(job, ok=False)
            job.future.set_exception(error)
        else:
            self._retire(job, ok=answer.ok)
            job.future.set_result(answer)

    def _retire(self, job: Job, *, ok: bool) -> None:
        with self._lock:
            del self._running[job.name]
            self.finished += 1
            self.failed += not ok

    def leave(self, job: Job) -> Answer:
        """Keep its answer for `wait_for`, and say so."""
        with self._lock:
            self._left[job.name] = job
            for old in [each for each in self._left.values() if each.future.done()][
                :-_KEPT_ANSWERS
            ]:
                del self._left[old.name]
        text = f'Still running: {job}. Call `wait_for` with job="{job.name}" for its result.'
        return Answer(text, {"job": job.name, "finished": False})

    def find(self, name: str) -> Job:
        with self._lock:
            if job := self._left.get(name) or self._running.get(name):
                return job
        raise FirmhandError(
            "unknown_job",
            f"There is no job called {printable(name)}.",
            "`status` lists the running ones, and `timeline` shows how earlier calls ended.",
        )
