import json
import os
import subprocess
import sys

import pytest

from firmhand.agents.hooks.input import PROJECT_FILES
from firmhand.agents.hooks.settings import claude_settings
from firmhand.config.paths import PROJECT_FILE, TARGET_FILE
from tests.support.claude_code import event, hook, run, shell_event, status_input, status_line
from tests.support.front_ends import FIRMHAND, cli

JUNK = [b"", b"\xff\x00}", b"[1]", b'{"cwd": 3}', b'{"hook_event_name": "PreToolUse"}']


@pytest.mark.parametrize("command", ["hook", "statusline"])
def test_junk_gets_silence(folder, command):
    for junk in JUNK:
        ran = subprocess.run([FIRMHAND, command], input=junk, cwd=folder, capture_output=True)
        assert (ran.returncode, ran.stdout, ran.stderr) == (0, b"", b"")


def test_input_that_never_comes_is_not_waited_for(project):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "cwd": project}
    with (
        subprocess.Popen([FIRMHAND, "hook"], **pipes) as hooked,
        subprocess.Popen([FIRMHAND, "statusline"], **pipes) as line,
    ):
        assert (hooked.wait(60), line.wait(60)) == (0, 0)
        assert b"not running" in line.stdout.read()


def test_outside_a_project_nothing_is_said_or_made(folder):
    assert hook(event("SessionStart", folder)) == hook(event("UserPromptSubmit", folder)) == {}
    assert status_line(folder) == ""
    assert not list(folder.iterdir())
    assert PROJECT_FILES == (PROJECT_FILE, TARGET_FILE)


@pytest.mark.parametrize("content", ["", "[]", '{"format": 1}', '{"format": 2}'])
def test_a_state_file_that_cannot_be_used_is_no_daemon(project, content):
    (project / ".firmhand").mkdir()
    (project / ".firmhand" / "state.json").write_text(content)
    assert status_line(project) == "○ firmhand: not running"


def imported_by(arguments, given=None):
    ran = subprocess.run(
        [sys.executable, "-X", "importtime", *arguments],
        input=json.dumps(given),
        capture_output=True,
        encoding="utf-8",
    )
    return {line.rpartition("|")[2].strip() for line in ran.stderr.splitlines()}


def test_the_status_line_loads_next_to_nothing(project):
    cli(project, "daemon", "start")
    loaded = imported_by([FIRMHAND, "statusline"], status_input(project))
    extra = loaded - imported_by(["-c", "import json, os, _socket"])
    assert "firmhand.agents.statusline" in extra
    assert {name for name in extra if not name.startswith("firmhand")} == set()


def test_an_everyday_command_does_not_load_the_settings(project):
    loaded = imported_by([FIRMHAND, "hook"], shell_event(project, "cat a.c 2>/dev/null > b.c"))
    assert "firmhand.agents.hooks.shell" in loaded
    assert not loaded & {"click", "pydantic", "psutil"}


def test_the_settings_run_an_executable_with_an_awkward_path(project):
    (link := project / "it's $HOME").symlink_to(FIRMHAND)
    command = claude_settings(str(link))["statusLine"]["command"]
    assert "not running" in run(command, status_input(project))


@pytest.mark.parametrize("folder_name", ["tools", "Program Files", "O'Neil"])
def test_a_windows_path_survives_git_bash_and_starts_with_no_quote(folder_name):
    settings = claude_settings(rf"C:\{folder_name}\firmhand.exe")
    command = settings["statusLine"]["command"]
    words = subprocess.check_output(["bash", "-c", f"printf '%s|' {command}"], env=os.environ)
    assert words.decode() == f"C:/{folder_name}/firmhand.exe|statusline|"
    assert command.startswith("C:")
