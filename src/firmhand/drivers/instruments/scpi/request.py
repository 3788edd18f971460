"""What a capture is asked for."""

from dataclasses import dataclass

POLL_S = 0.2  # the longest that a capture goes without telling that it is still waiting


@dataclass(frozen=True)
class Request:
    channels: list[str]
    duration_s: float | None
    rate_hz: float | None
    trigger: tuple[str, str] | None
    timeout_s: float
