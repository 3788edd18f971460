"""Keep the journal within its limits at the cost of whoever fills it, and say what has gone."""

import sqlite3

from firmhand.model.events import OUTPUT, Kind

KEPT_EVENTS = 2_000_000
KEPT_BYTES = 512 << 20
DROPPED = "events up to here were dropped, to keep the journal within its limit"
_ROUNDS = 50  # so many would empty it; each holds every call up for a moment
_EVENT_BYTES = 130  # beside its text: its other columns and its indexes
_SAMPLE = 100
_BULK = (*OUTPUT, Kind.EDGE, Kind.READING, Kind.GAP)
_ITS_EVENTS = "events INDEXED BY events_by_board_source WHERE board = ? AND source = ?"

_Source = tuple[str, str]  # with its board first


class Retention:
    def __init__(self, kept_events: int = KEPT_EVENTS, kept_bytes: int = KEPT_BYTES) -> None:
        self._kept_events, self._kept_bytes = kept_events, kept_bytes
        self._may_be_full_after = kept_events  # a cursor

    def make_room(self, database: sqlite3.Connection, cursor: int) -> None:
        """Within a transaction, after events have been added up to `cursor`."""
        is_too_large = _used_bytes(database) > self._kept_bytes
        if cursor <= self._may_be_full_after and not is_too_large:
            return
        query = "SELECT board, source, count(*) FROM events GROUP BY board, source"
        counts = {(board, source): number for board, source, number in database.execute(query)}
        total, most = sum(counts.values()), self._kept_events // _ROUNDS
        if total > self._kept_events:
            total -= _drop_oldest(database, max(counts, key=counts.__getitem__), most)
        elif is_too_large and counts:
            sizes = {source: _event_bytes(database, source) for source in counts}
            largest = max(counts, key=lambda source: counts[source] * sizes[source])
            number = min(self._kept_bytes // _ROUNDS // sizes[largest], most)
            total -= _drop_oldest(database, largest, number)
        self._may_be_full_after = cursor + self._kept_events - total


def _used_bytes(database: sqlite3.Connection) -> int:
    query = (
        "SELECT (page_count - freelist_count) * page_size "
        "FROM pragma_page_count, pragma_freelist_count, pragma_page_size"
    )
    return int(database.execute(query).fetchone()[0])


def _event_bytes(database: sqlite3.Connection, source: _Source) -> int:
    """Judged by its oldest or its newest, whichever are larger."""
    queries = (
        "SELECT avg(length(CAST(text AS BLOB))) "
        f"FROM (SELECT text FROM {_ITS_EVENTS} ORDER BY cursor {order} LIMIT {_SAMPLE})"
        for order in ("ASC", "DESC")
    )
    return _EVENT_BYTES + int(max(database.execute(q, source).fetchone()[0] for q in queries))


def _drop_oldest(database: sqlite3.Connection, source: _Source, number: int) -> int:
    """Crashes and what was typed stay, until there is little else. Gives how many went."""
    last, time = database.execute(
        "SELECT max(cursor), time "
        f"FROM (SELECT cursor, time FROM {_ITS_EVENTS} ORDER BY cursor LIMIT ?)",
        (*source, number + 1),
    ).fetchone()
    delete = f"DELETE FROM {_ITS_EVENTS} AND cursor <= ?"
    only_bulk = f"AND (cursor = ? OR kind IN ({', '.join('?' * len(_BULK))}))"
    dropped = database.execute(f"{delete} {only_bulk}", (*source, last, last, *_BULK)).rowcount
    if dropped <= number // 2 + 1:
        dropped += database.execute(delete, (*source, last)).rowcount
    database.execute(
        "INSERT INTO events (cursor, time, board, source, kind, text) VALUES (?, ?, ?, ?, ?, ?)",
        (last, time, *source, Kind.GAP, DROPPED),
    )
    return dropped - 1
