"""The prompts and crashes that a board's settings add to those that firmhand knows."""

from firmhand.config.project import BoardConfig
from firmhand.console.boot import State
from firmhand.console.boot.watcher import Matcher
from firmhand.journal.pattern import Pattern


def own_prompts(config: BoardConfig) -> list[tuple[State, Matcher]]:
    prompts = {
        State.LOGIN: config.login_prompt,
        State.UBOOT: config.uboot_prompt,
        State.ACTIVE: config.shell_prompt,
    }
    return [(state, Pattern(text).found_in) for state, text in prompts.items() if text]


def own_crashes(config: BoardConfig) -> list[Matcher]:
    return [Pattern(text).found_in for text in config.crash_patterns]
