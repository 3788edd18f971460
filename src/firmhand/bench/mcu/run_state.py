"""What a core was last seen to be doing."""

from dataclasses import dataclass


@dataclass(frozen=True)
class RunState:
    run: str  # as in CoreStatus
    crash: str | None = None
    where: str = ""  # of a halted core
    is_unseen: bool = False  # it runs, and its back end cannot read it meanwhile

    @property
    def name(self) -> str:
        if self.run == "halted":
            return "halted"
        return "crashed" if self.crash else "in_reset" if self.run == "in_reset" else "running"

    def __str__(self) -> str:
        if self.run == "halted":
            return f"halted {self.where}" + (", after a crash" if self.crash else "")
        if self.crash:
            return f"crashed, in {self.crash}"
        if self.is_unseen:
            return "running unseen (a crash would show only once it is halted)"
        return {"sleeping": "running (asleep just now)", "in_reset": "held in reset"}.get(
            self.run, "running"
        )
