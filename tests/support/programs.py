"""Outside programs that tests need."""

import os
import shutil
from pathlib import Path

import pytest

# Servers lie where only root's PATH looks, or where `dev` has unpacked them.
_SERVERS = (Path(__file__).parents[2] / ".cache/programs/usr/sbin", "/usr/sbin", "/sbin")
os.environ["PATH"] = os.pathsep.join(map(str, [*os.get_exec_path(), *_SERVERS]))


def unavailable(reason):
    """Skip the test, except in CI, which must have everything."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def need(program, debian_package=None):
    """The program's path; without it the test is skipped, with the install line."""
    return shutil.which(program) or unavailable(
        f"{program} is missing: sudo apt-get install {debian_package or program}"
    )
