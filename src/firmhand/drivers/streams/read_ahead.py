"""Keep a stream drained while its reader is held up, by a slow disk for instance."""

import threading

from firmhand.model.stream import Stream

_READ_WAIT_S = 0.05
_MAX_READ_BYTES = 32 << 10  # a backlog takes far more memory as lines than as bytes
_MAX_HELD_BYTES = 4 << 20  # half a minute at 1.5 Mbaud


class ReadAhead:
    """A serial port has no flow control, and the system may hold only a few KiB for it."""

    def __init__(self, stream: Stream) -> None:
        self._stream = stream
        self._changed = threading.Condition()
        self._held = bytearray()
        self._loss: OSError | None = None
        self._is_closing = False
        self._drainer = threading.Thread(target=self._drain, daemon=True)
        self._drainer.start()

    def _drain(self) -> None:
        while not self._is_closing and not self._loss:
            try:
                data, loss = self._stream.read(), None
            except OSError as error:
                data, loss = b"", error
            with self._changed:
                self._held += data
                if len(self._held) > _MAX_HELD_BYTES:
                    loss = OSError("its output came faster than it could be logged")
                self._loss = loss
                self._changed.notify()

    def read(self) -> bytes:
        with self._changed:
            self._changed.wait_for(lambda: self._held or self._loss, _READ_WAIT_S)
            if self._loss and not self._held:
                raise self._loss
            data = bytes(self._held[:_MAX_READ_BYTES])
            del self._held[:_MAX_READ_BYTES]
            return data

    def write(self, data: bytes) -> None:
        self._stream.write(data)

    def close(self) -> None:
        self._is_closing = True
        self._drainer.join()
        self._stream.close()
