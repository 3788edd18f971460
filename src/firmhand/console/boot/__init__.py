"""What the lines of a boot mean: stages, prompts, crashes and restarts."""

from firmhand.console.boot.signs import Severity, State
from firmhand.console.boot.watcher import BootWatcher, Meaning

__all__ = ["BootWatcher", "Meaning", "Severity", "State"]
