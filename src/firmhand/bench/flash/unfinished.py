"""Flash that was being changed when the work broke off. On disk before the first erase."""

from collections.abc import Callable, Sequence
from pathlib import Path

from firmhand.config.paths import file_name_for
from firmhand.config.records import Record
from firmhand.model.errors import FirmhandError
from firmhand.model.memory import Span, merged

HALF_WRITTEN = "HALF WRITTEN"  # saved dumps have it in their state, and are told by it


class _Stored(Record):
    spans: tuple[Span, ...] = ()


class UnfinishedFlash:
    def __init__(self, runtime: Path, board: str) -> None:
        self._path = runtime / f"flashing-{file_name_for(board)[:8]}.json"
        self._is_damaged = False
        try:
            self._spans = _Stored.load(self._path).spans
        except FirmhandError:
            self._spans, self._is_damaged = (), True

    def __bool__(self) -> bool:
        return bool(self._spans) or self._is_damaged

    def __str__(self) -> str:
        where = str(Span(self._spans[0].start, self._spans[-1].end)) if self._spans else "flash"
        return f"a flash or erase did not finish, so {where} may be {HALF_WRITTEN}: repeat it"

    def begin(self, sectors: Sequence[Span]) -> None:
        self._keep(merged([*self._spans, *sectors]))

    def settle(self, is_sound: Callable[[Span], bool]) -> None:
        self._keep([span for span in self._spans if not is_sound(span)])

    def _keep(self, spans: Sequence[Span]) -> None:
        if not spans:
            self._path.unlink(missing_ok=True)
        elif tuple(spans) != self._spans:
            _Stored(spans=tuple(spans)).save(self._path)
        self._spans, self._is_damaged = tuple(spans), False
