"""Keep a stream drained while its reader is held up, by a slow disk or by a flood."""

import math
import threading
import time

from firmhand.model.stream import Overrun, Stream

_READ_WAIT_S = 0.05
_MAX_READ_BYTES = 32 << 10  # a backlog takes far more memory as lines than as bytes
_MAX_READ_LINES = 1000  # the reader holds locks while it works through them
_MAX_HELD_BYTES = 4 << 20  # half a minute at 1.5 Mbaud
_BEHIND_BYTES = 64 << 10
_BURST_S = 5.0  # for so long, a sender that can wait is made to
_DROP_EVERY_S = 0.25  # or such a sender could keep a core busy with what is dropped
_SWAMPED_S = 2.0
_MIN_REST_S, _MAX_REST_S = 0.001, 0.1


class ReadAhead:
    """A serial port has no flow control, and the system may hold only a few KiB for it. A server
    `can_wait`, but then loses its port's bytes unseen, and all that it says is ever older."""

    def __init__(self, stream: Stream, *, can_wait: bool = False) -> None:
        self._stream, self._can_wait = stream, can_wait
        self._changed = threading.Condition()
        self._held = bytearray()
        self._dropped_bytes = 0  # just before what is held
        self._loss: OSError | None = None
        self._first_full_s = self._last_full_s = self._read_s = -math.inf
        self._closing = threading.Event()
        self._drainer = threading.Thread(target=self._drain, daemon=True)
        self._drainer.start()

    @property
    def held_bytes(self) -> int:
        return len(self._held)

    @property
    def is_behind(self) -> bool:
        return self._is_swamped or len(self._held) > _BEHIND_BYTES

    @property
    def _is_swamped(self) -> bool:
        return time.monotonic() < self._last_full_s + _SWAMPED_S

    def _drain(self) -> None:
        while not self._closing.is_set() and not self._loss:
            if len(self._held) > _MAX_HELD_BYTES:
                self._make_room()
                continue
            try:
                data, loss = self._stream.read(), None
            except OSError as error:
                data, loss = b"", error
            with self._changed:
                self._held += data
                self._loss = loss
                self._changed.notify()

    def _make_room(self) -> None:
        now = time.monotonic()
        self._first_full_s = self._first_full_s if self._is_swamped else now
        self._last_full_s = now
        if self._can_wait:
            self._closing.wait(_DROP_EVERY_S)
            if now < self._first_full_s + _BURST_S:
                return
        with self._changed:
            newest = max(len(self._held) - _MAX_READ_BYTES, 0)
            first_kept = self._held.find(b"\n", newest) + 1 or newest
            self._dropped_bytes += first_kept
            del self._held[:first_kept]

    def read(self) -> bytes:
        self._give_way()
        with self._changed:
            self._changed.wait_for(
                lambda: self._held or self._loss or self._dropped_bytes, _READ_WAIT_S
            )
            self._read_s = time.monotonic()
            if dropped := self._dropped_bytes:
                self._dropped_bytes = 0
                raise Overrun(f"{dropped:,} bytes came faster than they could be logged")
            if self._loss and not self._held:
                raise self._loss
            data = bytes(self._held[:_MAX_READ_BYTES])
            if (lines := max(data.count(b"\n"), data.count(b"\r"))) > _MAX_READ_LINES:
                data = data[: len(data) * _MAX_READ_LINES // lines]
            del self._held[: len(data)]
            return data

    def _give_way(self) -> None:
        """Python's locks go to whoever asks next, so a reader that never pauses would shut every
        call out. One that cannot keep up anyway rests for as long as it has worked."""
        if self._is_swamped:
            time.sleep(min(time.monotonic() - self._read_s, _MAX_REST_S))
        elif len(self._held) > _MAX_READ_BYTES:
            time.sleep(_MIN_REST_S)

    def write(self, data: bytes) -> None:
        self._stream.write(data)

    def close(self) -> None:
        self._closing.set()
        self._drainer.join()
        self._stream.close()
