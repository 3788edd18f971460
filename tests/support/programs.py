"""Outside programs that tests need."""

import os
import shutil

import pytest


def unavailable(reason):
    """Skip the test, except in CI, which must have everything."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def need(program, debian_package=None):
    """The program's path; without it the test is skipped, with the install line."""
    return shutil.which(program) or unavailable(
        f"{program} is missing: sudo apt-get install {debian_package or program}"
    )
