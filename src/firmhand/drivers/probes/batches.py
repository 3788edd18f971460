"""Flash in parts: one erase of everything would leave a silence that cannot be told from a hang."""

from collections.abc import Iterable, Iterator

from firmhand.model.memory import Segment


def batches(sectors: Iterable[Segment], enough_bytes: int) -> Iterator[list[Segment]]:
    batch: list[Segment] = []
    for sector in sectors:
        batch.append(sector)
        if size_of(batch) >= enough_bytes:
            yield batch
            batch = []
    if batch:
        yield batch


def size_of(sectors: Iterable[Segment]) -> int:
    return sum(len(sector.data) for sector in sectors)
