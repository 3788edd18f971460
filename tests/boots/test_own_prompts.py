"""A board's own prompts mean the same in a saved log as on its console."""

from firmhand.bench.linux.boot_reading import BootReading
from firmhand.config.project import BoardConfig
from firmhand.console.boot import State


def test_a_prompt_that_fits_both_patterns_is_uboots(tmp_path):
    config = BoardConfig(console="tcp://127.0.0.1:1", shell_prompt="# $", uboot_prompt="^acme# $")
    watcher = BootReading(tmp_path, "dut", config).watcher()
    watcher.feed("acme# ")
    assert watcher.state == State.UBOOT
