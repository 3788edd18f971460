"""Rights come from whoever starts pytest, and never from a file that came with the repository."""

import argparse
import os
import shlex

import pytest

from firmhand.model.effects import RIGHTS
from firmhand.model.word_lists import words_in

_OPTION = "--firmhand-allow"


def granted(config: pytest.Config) -> list[str]:
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument(_OPTION, dest="rights", action="append", default=[])
    typed = [*shlex.split(os.environ.get("PYTEST_ADDOPTS", "")), *config.invocation_params.args]
    rights = set(words_in(parser.parse_known_args(list(map(str, typed)))[0].rights))
    if from_a_file := set(words_in(config.getoption(_OPTION))) - rights:
        raise pytest.UsageError(
            f"{_OPTION} {','.join(sorted(from_a_file))} comes from a file, as from `addopts`, and "
            "a file cannot grant rights. Take it out, and give it on the command line."
        )
    if unknown := rights - set(RIGHTS):
        raise pytest.UsageError(
            f"{_OPTION}: there is no right called `{min(unknown)}`. "
            f"The rights are: {', '.join(RIGHTS)}."
        )
    return sorted(rights)
