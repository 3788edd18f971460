"""The five transcripts are what the commands really give."""

import os
import re
import shlex
import subprocess

import pytest

from firmhand.demo.scenes import SCENES
from tests.support.freertos import kernel_sources
from tests.support.front_ends import FIRMHAND, cli
from tests.support.linux import parts
from tests.support.programs import need
from tools.transcripts import PAGE, place_of, record

NEEDS = {
    "stuck-task": lambda: (need("arm-none-eabi-gcc"), need("patch"), kernel_sources()),
    "failed-boot": parts,
    "wrong-signal": lambda: need("sigrok-cli"),
}
# Each group is a time, a port, a counter, or what a running board was doing at an instant.
VARYING = [
    r"^(\d\d:\d\d:\d\d\.\d{3}) ",
    r"(?:after waiting|after|in) ([\d.]+) s\b",
    r"Trigger at ([\d.]+ [µm]?s)",
    r"^([\d.]+ [µm]s)  \"blink",
    r"127\.0\.0\.1:(\d+)",
    r"logic-([\d-]+)\.sr",
    r"(?:since=|tick |[Bb]oot |line |blink )(\d+)",
    r"; (\d+) cycles",
    r"measured (\d+ baud \(\S+(?: from)?) \d+\)",
    r'^last output: "polling channel (\d", "polling channel \d)"',
    r"( +\(unfinished\))$",
    r"samples of its PC: (.*)",
    r"^sim: running( \(asleep just now\)|);",
    r"^sim: (booting, at the stage `init`|login)$",
]


def steady(text):
    def blank(found):
        return (
            found.string[found.start() : found.start(1)] + found.string[found.end(1) : found.end()]
        )

    for pattern in VARYING:
        text = re.sub(pattern, blank, text, flags=re.MULTILINE)
    return [line.rstrip() for line in text.splitlines()]


def documented(scene):
    page = PAGE.read_text("utf-8")
    return page[place_of(scene, page)]


@pytest.mark.parametrize("scene", SCENES)
def test_the_demo_plays_the_transcript(scene):
    NEEDS.get(scene, list)()
    assert steady(record(scene)) == steady(documented(scene)), "run python -m tools.transcripts"


def test_a_kept_scene_answers_the_same_when_typed_by_hand(folder):
    command = [FIRMHAND, "demo", "silent-uart", "--keep", "my board"]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, encoding="utf-8") as demo:
        try:
            assert any("until you press Ctrl-C" in line for line in demo.stdout)
            steps = re.findall(
                r"^\$ (firmhand .*)\n((?:[^$\n].*\n)*)", documented("silent-uart"), re.M
            )
            assert len(steps) == 7
            for typed, shown in steps:
                run = cli(folder / "my board", *shlex.split(typed)[1:])
                assert steady(run.stdout) == steady(shown)
        finally:
            demo.terminate()
    assert demo.returncode == 0
    assert not (folder / "my board/.firmhand/daemon.json").exists()
    assert (folder / "my board/main.c").exists()


def test_a_scene_overwrites_nothing(folder):
    (folder / "main.c").write_text("mine")
    run = cli(folder, "demo", "silent-uart", "--keep", ".")
    assert (run.returncode, "is not empty" in run.stderr) == (2, True)
    assert [path.read_text() for path in folder.iterdir()] == ["mine"]


def test_a_scene_names_the_programs_that_it_lacks(folder):
    run = cli(folder, "demo", "stuck-task", "--keep", "tasks", env={**os.environ, "PATH": ""})
    assert run.returncode == 1
    assert "apt-get install gcc-arm-none-eabi" in run.stderr
    assert not any(folder.glob("tasks/*")), "or a second try would be refused"
