"""One contact that can be opened and closed, such as a relay's channel or a PDU's outlet."""

from typing import Protocol


class Switch(Protocol):
    """Both calls give whether the contact is closed, or None where it cannot be read back."""

    def set(self, closed: bool) -> bool | None: ...

    def read(self) -> bool | None: ...
